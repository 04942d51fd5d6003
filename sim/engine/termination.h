/* termination.h: decides when and how a run ends: as the workload says, by a hang, or at the time
 * limit. It reads only lifecycle observations and the liveness, which are few, so every rank can
 * keep one and reach the same verdict. */
#pragma once

#include "sim/world/world.h"

/* When a node last got further than ever, and the churn at that moment. */
struct advance {
    int64_t time_ns;
    uint64_t churn;
};

struct termination {
    const struct plan *plan;
    struct verdict verdict; /* The first one stands. */
    struct completion *completion;
    struct advance advance;
};

struct termination termination_make(const struct plan *plan);
void termination_free(struct termination *termination);

/* Ignores all but lifecycle observations. */
void termination_observe(struct termination *termination, const struct observation *observation);

/* Looks for a hang or the time limit, given that nothing happens before `next_ns`. */
void termination_look_ahead(struct termination *termination, const struct liveness *liveness,
                            int64_t next_ns);

/* Does nothing if there is a verdict already; OUTCOME_OPEN leaves the run open. */
void termination_rule(struct termination *termination, enum outcome outcome, int64_t time_ns);

void liveness_add(struct liveness *total, const struct liveness *more);
