/* step_filter.h: picks the observations that belong to a range of steps. */
#pragma once

#include "src/node/observation.h"
#include "src/ps/protocol/job.h"

struct step_filter {
    struct step_range range; /* With no first step, everything passes. */
    uint32_t *steps;         /* The one that each node is in. */
};

struct step_filter step_filter_make(const struct cluster *cluster, struct step_range range);
void step_filter_free(struct step_filter *filter);

/* What comes before the first step counts as part of it. */
bool step_filter_has(const struct step_filter *filter, uint32_t step);

/* Goes by the step that the observation names, or else by its node's. Show it every OBS_STEP. */
bool step_filter_passes(struct step_filter *filter, const struct observation *observation);
