/* workload_run.h: what a run needs of its kind of workload: nodes, checks and results. */
#pragma once

#include "sim/run/run.h"

struct workload_run {
    /* The run's own copy. `begin` may give it another workload. */
    struct plan plan;
    const struct run_options *options;
    struct observer *observer; /* On rank 0 alone. */
    void *state;
};

struct workload_rules {
    /* On every rank. Gives the observer, if there is one, its checks. */
    void (*begin)(struct workload_run *run);
    /* On rank 0, after result_create. */
    void (*add_results)(struct workload_run *run, struct result *result);
    /* On every rank. */
    void (*end)(struct workload_run *run);
    bool ends_at_violation;
};

extern const struct workload_rules ps_rules, script_rules, listed_rules;
