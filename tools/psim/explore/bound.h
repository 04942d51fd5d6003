/* bound.h: the limits of an exhaustive search: which jobs are small enough for one, and what it has
 * shown and not shown when it ends. */
#pragma once

#include "tools/psim/explore/coverage.h"
#include "tools/psim/explore/placements.h"

/* Each reports an error if the job is too large. This one stops its run as soon as it knows. */
void bound_check_messages(const struct plan *plan, struct problems *problems);
void bound_check_runs(struct placements *placements, struct problems *problems);

/* On rank 0, when the search has ended. */
json_t *bound_to_json(const struct placements *placements);
void bound_explain(struct text *text, const struct placements *placements,
                   const struct coverage *coverage, size_t failures);
