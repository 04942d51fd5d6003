/* forecast.h: whether a job would complete without one of its faults. It is a coarse model, which
 * takes the scenario alone, and its cost has a bound whatever the job's size and length. */
#pragma once

#include "sim/plan/plan.h"

/* `left_out` is a fault's number, or 0. OUTCOME_OPEN if there is no telling. */
enum outcome forecast_outcome(const struct plan *plan, uint16_t left_out);

/* Of the faults that have `fired` in a run that failed, one without which the job would complete.
 * It is `suspect`, which may be 0, unless another is clearly likelier. */
uint16_t forecast_cause(const struct plan *plan, const uint64_t *fired, uint16_t suspect);
