/* late_trainer.h: why a trainer is late, where that is not what it is doing now. */
#pragma once

#include "sim/observe/ps/ps_waits.h"

/* The least time that any trainer spends so in a step. */
int64_t least_per_step_ns(const struct ps_waits *waits, enum time_category category);

/* Corrects the finding of a trainer. Any other is left alone. */
void late_trainer_explain(const struct ps_waits *waits, struct finding *finding);
