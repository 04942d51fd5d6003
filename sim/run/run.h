/* run.h: one run of a plan, from start to judged summary. It leaves nothing behind, so commands can
 * make as many as they like. */
#pragma once

#include "sim/engine/ranks.h"
#include "sim/observe/observer.h"

struct run_options {
    struct ranks ranks; /* All of them call run_plan. RANKS_ALONE for a run of one's own. */
    struct listener *listeners;
    bool wants_loss;      /* The final loss. An expectation that needs it gets it anyway. */
    bool wants_snapshots; /* Their losses too, if `wants_loss`. The same holds. */
    bool traces_messages;
    /* Optional; see struct engine_run. */
    bool (*should_stop)(void *context);
    void *stop_context;
};

struct run {
    const struct plan *plan;
    struct observer *observer;
    uint32_t ranks;
    bool has_lost_ranks; /* One died or froze: the run has not passed, and see ranks_abandon. */
    json_t *lost_ranks;  /* Their numbers. */
    bool has_loss;
    uint64_t messages;
    uint64_t mpi_messages;
    double host_seconds;

    json_t *summary; /* With "expectations", "passed" and "host". */
    bool passed;
};

/* NULL on every rank but 0. */
struct run *run_plan(const struct plan *plan, const struct run_options *options);
void run_destroy(struct run *run);
