/* warm_start.h: a model's first values from the last snapshot of a record, for [model] init. */
#pragma once

#include "sim/text/problems.h"
#include "src/model/model.h"

/* The dense values and the sparse rows, and in `*hash` a hash of them. NULL, with an error, unless
 * the record has the described model's variables; `place` is where that is reported. */
struct payload *warm_start_load(const char *path, const struct model *model, uint64_t *hash,
                                struct place place, struct problems *problems);
