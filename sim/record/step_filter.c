#include "sim/record/step_filter.h"

#include "src/base/memory.h"

struct step_filter step_filter_make(const struct cluster *cluster, struct step_range range)
{
    return (struct step_filter){range, NEW_ARRAY(uint32_t, cluster_size(cluster))};
}

void step_filter_free(struct step_filter *filter)
{
    free(filter->steps);
}

bool step_filter_has(const struct step_filter *filter, uint32_t step)
{
    return filter->range.first == 0 ||
           (MAX(step, 1) >= filter->range.first && step <= filter->range.last);
}

bool step_filter_passes(struct step_filter *filter, const struct observation *observation)
{
    if (observation->kind == OBS_STEP) filter->steps[observation->node] = observation->step;
    return step_filter_has(filter, observation->step ? observation->step
                                                     : filter->steps[observation->node]);
}
