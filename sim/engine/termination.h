/* termination.h: decides when and how a run ends. It reads only lifecycle observations and vital
 * liveness, which are few, so every rank can keep one and reach the same verdict. */
#pragma once

#include "sim/world/world.h"

enum outcome {
    OUTCOME_OPEN,
    OUTCOME_COMPLETED,
    OUTCOME_ABORTED,
    OUTCOME_HUNG,
    OUTCOME_DIVERGED,
    OUTCOME_STOPPED,
};

const char *outcome_name(enum outcome outcome);

struct verdict {
    enum outcome outcome;
    int64_t time_ns;
    bool is_silent; /* A hang with no event pending, as opposed to one with no progress. */
};

struct termination {
    const struct plan *plan;
    struct verdict verdict; /* The first one stands. */
    struct standing *standings;
    uint32_t generation;
    bool is_recovering;
    uint32_t running;  /* Trainers that are running, or due to. */
    uint32_t finished; /* In the current generation. */
    uint32_t servers_returning;
    uint32_t servers_lost;
    int64_t advance_ns;
    uint64_t churn_at_advance;
};

struct termination termination_make(const struct plan *plan);
void termination_free(struct termination *termination);

/* Ignores all but lifecycle observations. */
void termination_observe(struct termination *termination, const struct observation *observation);

/* Looks for a hang or the time limit, given that nothing happens before `next_ns`. */
void termination_look_ahead(struct termination *termination, const struct liveness *liveness,
                            int64_t next_ns);

void termination_rule(struct termination *termination, enum outcome outcome, int64_t time_ns);

void liveness_add(struct liveness *total, const struct liveness *more);
