/* synthetic.h: rows made up from a seed, for scenarios with no data file. */
#pragma once

#include "sim/data/corpus.h"

/* Fills in `corpus`, and says in `words` what the rows are. False if they do not fit in memory. */
bool synthetic_rows(const struct scenario *scenario, struct corpus *corpus, struct text *words,
                    struct problems *problems);
