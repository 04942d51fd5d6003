/* wait_meter.h: each step's longest wait of those that [barrier] timeout limits, so that any
 * timeout up to it would have fired in that step. In sync mode a wait lasts from the first arrival
 * at a barrier to its opening; in ssp, from the first trainer that the bound holds back to the
 * first that it admits; in a ring, from passing a chunk on to getting the next. */
#pragma once

#include "sim/run/run.h"

struct wait_meter {
    void (*take)(struct wait_meter *meter, int64_t wait_ns);
    /* The rest starts as zeros. */
    struct listener listener;
    uint32_t trainers;
    uint32_t step;         /* The last that was taken. */
    int64_t longest_ns[2]; /* By the parity of the step: a ring is in two at once. */
    uint32_t updated[2];
    struct waiter *waiters;
};

/* Runs the plan on this rank alone, and returns whether it completed. */
bool wait_meter_run(struct wait_meter *meter, const struct plan *plan);
