/* likeliest_cause.h: weighs the faults of a run that has failed, by a forecast without each. */
#pragma once

#include "sim/plan/plan.h"

struct failed_run {
    const uint64_t *fired; /* Per fault. */
    int64_t time_ns;
    uint16_t suspect;     /* The fault that its waits lead to, or 0. */
    bool is_by_slow_work; /* They lead to work that no fault has slowed: a draw that an estimate
                             lacks. */
};

struct likeliest_cause {
    uint16_t fault;       /* The suspect, unless another that has fired is clearly likelier. */
    int64_t completes_ns; /* Without that other. */
};

struct likeliest_cause likeliest_cause_find(const struct plan *plan, struct failed_run run);
