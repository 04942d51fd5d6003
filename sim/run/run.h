/* run.h: one run of a plan, from start to judged result. It leaves nothing behind, so commands can
 * make as many as they like. */
#pragma once

#include "sim/engine/ranks.h"
#include "sim/observe/observer.h"
#include "sim/plan/plan.h"
#include "sim/result/result.h"

struct line_trace;

struct run_options {
    struct ranks ranks; /* All of them call run_plan. RANKS_ALONE for a run of one's own. */
    struct listener *listeners;
    bool wants_loss;      /* The final loss. An expectation that needs it gets it anyway. */
    bool wants_snapshots; /* Their losses too, if `wants_loss`. The same holds. */
    bool traces_messages;
    bool is_trial; /* Its diagnosis does without a forecast, unless an expectation reads it.
                    */
    /* For a script. */
    bool wants_parting; /* After a violation, it is run again to find where its ranks parted. */
    bool is_replay;     /* It leaves the logs alone. */
    struct line_trace *line_traces; /* See struct script_job. */
    bool traces_steps;
    /* Optional; see struct engine_run. */
    bool (*should_stop)(void *context);
    void *stop_context;
};

struct run {
    const struct plan *plan;
    struct observer *observer;
    struct result *result;
    bool has_lost_ranks; /* One died or froze: the run has not passed, and see ranks_abandon. */
};

/* NULL on every rank but 0. */
struct run *run_plan(const struct plan *plan, const struct run_options *options);
void run_destroy(struct run *run);
