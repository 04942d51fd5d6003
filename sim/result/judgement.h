/* judgement.h: whether a run has passed: its [expect] section, and what goes without saying. */
#pragma once

#include "sim/result/result.h"

/* What the scenario's expectations ask of a run. */
struct judgement_needs {
    bool loss;
    bool snapshots;
    bool fault_free_run;
    bool diagnosis;
    struct node_set nodes; /* Those that they name under `nodes`. The caller frees it. */
};

struct judgement_needs judgement_needs(const struct scenario *scenario);

struct judged {
    struct result *result;
    struct value whole; /* Where paths start: the result, or a larger struct that holds it. */
    /* Optional. */
    const struct node_set *missing; /* All of them, where the result lists the first few. */
    const struct result *fault_free;
};

/* Fills in the result's `expectations` and `passed`. */
void judgement_pass(const struct scenario *scenario, const struct judged *judged);
