#include "sim/run/prepare.h"

#include "sim/data/headroom.h"
#include "sim/program/python_plugin.h"
#include "sim/program/script.h"
#include "sim/record/warm_start.h"

/* What a rank of the smallest script keeps to itself. */
static const double RANK_BYTES = 12e6;

struct plan *plan_prepare(struct scenario *scenario, struct inputs *inputs,
                          struct problems *problems)
{
    struct plan *plan = plan_create(scenario, inputs, problems);
    struct input_file record = {scenario->model.init};
    if (!plan || !plan->model.type) return plan;
    struct payload *own = python_model_initial_values(&plan->model);
    if (own) payload_replace(&plan->model.initial, own);
    if (!record.path) return plan;
    payload_replace(&plan->model.initial,
                    warm_start_load(record.path, &plan->model, &record.hash,
                                    scenario_place(scenario, "model", "init"), problems));
    plan_add_input(plan, record);
    if (plan->model.initial) return plan;
    plan_destroy(plan);
    return NULL;
}

struct plan *plan_prepare_script(struct scenario *scenario, struct inputs *inputs,
                                 struct script *script, struct problems *problems)
{
    const uint32_t trainers = scenario->job.cluster.trainers;
    if (!headroom_allows(RANK_BYTES * trainers / scenario->ranks, problems,
                         scenario_place(scenario, "cluster", "trainers"), "%u processes", trainers))
        return NULL;
    struct plan *plan = plan_create(scenario, inputs, problems);
    if (!plan || !script_start(script, problems)) {
        plan_destroy(plan);
        return NULL;
    }
    plan->script = script;
    plan->expected_updates = 0;
    return plan;
}
