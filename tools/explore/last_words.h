/* last_words.h: if a run crashes the process, as a barrier under test may, its scenario is printed
 * first. Otherwise nobody would know which of the runs it was. */
#pragma once

#include "sim/scenario/document.h"

void last_words_install(void);
/* The scenario that is running, or NULL. */
void last_words_set(const struct document *document);
