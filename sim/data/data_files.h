/* data_files.h: a corpus from the scenario's training file and its test file, if it has one. */
#pragma once

#include "sim/data/corpus.h"

/* Fills in `corpus`, and says in `words` how the files were read. False after an error. */
bool data_files_read(const struct scenario *scenario, struct corpus *corpus, struct text *words,
                     struct problems *problems);
