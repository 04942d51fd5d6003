/* lateness.h: why a trainer is late, where that is not what it is doing now. */
#pragma once

#include "sim/observe/ps/ps_waits.h"

/* The least time that any trainer spends so in a step. */
int64_t lateness_least_ns(const struct ps_waits *waits, enum time_category category);

/* Corrects the finding of a trainer. Any other is left alone. */
void lateness_explain(const struct ps_waits *waits, struct finding *finding);
