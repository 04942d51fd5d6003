/* plan.h: a scenario with its files loaded and its model built: all that a run needs. */
#pragma once

#include "sim/data/inputs.h"
#include "sim/description/description.h"
#include "src/collective/endpoint.h"

struct script;

/* What [train], [network] and the [node] sections come to for one node. */
struct node_setup {
    const struct distribution *work; /* Its compute; for a server, its update. */
    double bandwidth;
    int64_t start_ns;
};

struct plan {
    const struct scenario *scenario;
    const struct corpus *corpus; /* NULL if the model is none. */
    struct model model;
    struct job *job; /* The scenario's, completed. */
    struct workload workload;
    const struct script *script; /* Started, if the workload is one. */
    struct call_table *calls;    /* If the workload is one. */
    struct description description;
    struct node_choice *choices;     /* Per node; NULL if the scenario has no [node] section. */
    VECTOR(struct input_file) files; /* Every file that the scenario names. */
    VECTOR(const struct trace_file *) traces;
    enum rank_layout layout;
    int64_t least_latency_ns;
    int64_t lookahead_ns;      /* No message is faster. */
    uint64_t expected_updates; /* server:0's, if nothing goes wrong. */
};

/* NULL after an error. It leaves [model] init to plan_prepare. Completes the scenario's job and
 * attaches its traces. The scenario, like `inputs`, must outlive the plan. Making a plan with other
 * rows from `inputs` ends this one's life. */
struct plan *plan_create(struct scenario *scenario, struct inputs *inputs,
                         struct problems *problems);
void plan_destroy(struct plan *plan);

void plan_add_input(struct plan *plan, struct input_file file);

struct node_setup plan_node_setup(const struct plan *plan, uint32_t node);
struct endpoint_settings plan_endpoint_settings(const struct plan *plan);
