/* likeliest_cause.h: weighs the faults of a run that has failed, by a forecast without each. */
#pragma once

#include "sim/plan/plan.h"

/* One that has `fired`, without which the job would complete. It is `suspect`, which may be 0,
 * unless another is clearly likelier. */
uint16_t likeliest_cause(const struct plan *plan, const uint64_t *fired, uint16_t suspect);
