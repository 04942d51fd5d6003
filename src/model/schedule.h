/* schedule.h: how the learning rate changes from update to update, by PyTorch's formulas. */
#pragma once

#include <stdint.h>

enum schedule_kind { SCHEDULE_CONSTANT, SCHEDULE_STEP, SCHEDULE_EXPONENTIAL, SCHEDULE_COSINE };

/* All zeros is constant. */
struct schedule {
    enum schedule_kind kind;
    uint32_t warmup; /* Updates over which the rate rises. The decay begins after them. */
    double decay;    /* The factor per period; for cosine, at the end of it. */
    uint32_t period; /* In updates. */
};

/* What the rate is multiplied by, for the update that follows so many. */
double schedule_factor(const struct schedule *schedule, uint64_t updates);
