/* pickle.h: reads a Python pickle of plain data. The opcodes that import, build or call anything
 * are not implemented, so there is nothing that a pickle could run. */
#pragma once

#include "sim/evidence/datum.h"

/* The strings of `*top` point into `bytes`. Returns NULL, or why not, in a new string. */
char *pickle_parse(const char *bytes, size_t size, struct datum_arena *arena, struct datum *top);
