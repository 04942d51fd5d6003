/* causal_merge.h: puts the ranks' observations into one stream. By run_clock.h, the order of their
 * times is a causal order. */
#pragma once

#include "src/base/fifo.h"
#include "src/node/observation.h"

struct causal_merge {
    struct fifo *queues; /* By rank. */
    uint32_t ranks;
    uint32_t leader;      /* The rank that came first last time. */
    int64_t runner_up_ns; /* No other rank holds anything earlier. */
    size_t count;
};

struct causal_merge causal_merge_make(uint32_t ranks);
/* It must be empty. */
void causal_merge_free(struct causal_merge *merge);

/* Each rank's come in the order in which they were made. */
void causal_merge_add(struct causal_merge *merge, uint32_t rank,
                      const struct observation *observation);
/* Takes the earliest, if it is before `before_ns`. At equal times, the lower node goes first. */
bool causal_merge_take(struct causal_merge *merge, int64_t before_ns, struct observation *taken);
