#include "sim/run/prepare.h"

#include "sim/record/warm_start.h"

struct plan *plan_prepare(struct scenario *scenario, struct inputs *inputs,
                          struct problems *problems)
{
    struct plan *plan = plan_create(scenario, inputs, problems);
    struct input_file record = {scenario->model.init};
    if (!plan || !record.path || !plan->model.type) return plan;
    payload_replace(&plan->model.initial,
                    warm_start_load(record.path, &plan->model, &record.hash,
                                    scenario_place(scenario, "model", "init"), problems));
    plan_add_input(plan, record);
    if (plan->model.initial) return plan;
    plan_destroy(plan);
    return NULL;
}
