#include "sim/plan/rank_layout.h"

#include "sim/plan/footprint.h"

/* Parameters times rows: about 30 us of arithmetic, and so many times an exchange between ranks. */
static const double STEP_WORTH_SHARING = 1e5;
/* A larger run may have been given its ranks for their memory. */
static const double BYTES_WORTH_SHARING = 4e9;

static bool is_built_in(const void *type)
{
    const struct psim_plugin *builtins = psim_builtins();
    bool is_listed = false;
    for (size_t i = 0; builtins->models[i]; i++) is_listed |= builtins->models[i] == type;
    for (size_t i = 0; builtins->barriers[i]; i++) is_listed |= builtins->barriers[i] == type;
    return is_listed;
}

static bool steps_are_worth_sharing(const struct plan *plan)
{
    if (plan->scenario->workload == WORKLOAD_SCRIPT) return true;
    if (!plan->corpus) return false;
    const double shard = (double)plan->corpus->train.rows / plan->job->cluster.trainers;
    const double rows = MIN(shard, plan->scenario->batch);
    return !is_built_in(plan->model.type) ||
           rows * plan->model.parameter_count >= STEP_WORTH_SHARING;
}

enum rank_layout rank_layout_choose(const struct plan *plan)
{
    const struct scenario *scenario = plan->scenario;
    /* These stop at the first violation, which only rank 0 can see, and so need whole windows. */
    if (scenario->clock == CLOCK_WALL || scenario->workload != WORKLOAD_PS) return LAYOUT_WINDOWS;
    if (scenario->layout != LAYOUT_FASTEST) return scenario->layout;
    if (steps_are_worth_sharing(plan) || footprint_bytes(plan, 1) > BYTES_WORTH_SHARING)
        return LAYOUT_WINDOWS;
    if (scenario->ranks >= cluster_size(&plan->job->cluster)) return LAYOUT_TURNS;
    /* What a plugin has to say of itself is reported from rank 0. */
    return is_built_in(plan->job->barrier.type) ? LAYOUT_PIPELINE : LAYOUT_ALONE;
}
