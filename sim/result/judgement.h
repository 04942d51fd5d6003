/* judgement.h: whether a run has passed: its [expect] section, and what goes without saying. */
#pragma once

#include "sim/run/run.h"

/* What the scenario's expectations ask of a run. */
struct judgement_needs {
    bool loss;
    bool snapshots;
    bool fault_free_run;
};

struct judgement_needs judgement_needs(const struct scenario *scenario);

/* Fills in the summary's "expectations" and "passed". Each expectation has "stated": whether the
 * scenario wrote it. `fault_free` is NULL unless it is needed. */
bool judgement_pass(struct run *run, const struct run *fault_free);

/* The same for another kind of summary, which has "outcome", "expectations" and "faults", the last
 * in the scenario's order. */
bool judgement_pass_summary(const struct scenario *scenario, json_t *summary);
