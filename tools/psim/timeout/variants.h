/* variants.h: the two jobs that `psim timeout` makes of a scenario: one in which nobody dies and no
 * timeout fires, and one in which a trainer dies. */
#pragma once

#include "tools/psim/cli/workspace.h"

/* What a scenario's traces can tell. All zeros if it has none. */
struct trace_survey {
    char *file;          /* The one with the fewest steps. */
    uint64_t steps;      /* Its steps; no replay adds to what they show. */
    uint64_t most_steps; /* Of any. */
    uint32_t workers;    /* If all trainers replay one trace: how many workers it has. */
};

struct trace_survey trace_survey_make(const struct plan *plan);

/* Such a trace says how long a step took, and not how far apart the trainers arrived. */
static inline bool trace_has_whole_steps(const struct trace_survey *survey)
{
    return survey->workers == 1;
}

/* Whether it takes a node away, so that a timeout is right to fire. */
bool fault_is_death(const struct fault *fault);

/* Whether some steps differ from others by more than chance, so that a run's length matters. */
bool job_has_history(const struct plan *plan);

/* Remakes the plan. With `first_is_instant`, trainer:0 takes no time, so that the barrier waits for
 * the whole of the others' step. */
void trial_make_healthy(struct workspace *workspace, struct prepared *prepared, uint32_t steps,
                        bool first_is_instant, struct problems *problems);

/* Runs the scenario with no fault but the crash of its first trainer, and then of its last, and
 * describes the costlier. Call it with no other scenario prepared. NULL after an error. */
json_t *trial_of_death(struct workspace *workspace, const struct document *document,
                       int64_t timeout_ns, struct problems *problems);
