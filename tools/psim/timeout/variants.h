/* variants.h: the two jobs that `psim timeout` makes of a scenario: one in which nobody dies and no
 * timeout fires, and one in which a trainer dies. */
#pragma once

#include "sim/plan/trace_survey.h"
#include "tools/psim/cli/workspace.h"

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
