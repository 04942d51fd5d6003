/* footprint.h: whether a run fits in memory, asked before its nodes or parameters exist. */
#pragma once

#include "sim/plan/plan.h"

#define BATCH_FLOATS_MAX 2e9

/* Of one of so many ranks. These need the plan's corpus and its model's shape. */
double footprint_bytes(const struct plan *plan, double ranks);
/* False, with an error, if the run cannot fit. */
bool footprint_check(const struct plan *plan, struct problems *problems);
