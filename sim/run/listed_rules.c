/* A run of a table of calls. */
#include "sim/data/call_table.h"
#include "sim/result/collective/collective_result.h"
#include "sim/run/workload_run.h"

struct listed_run {
    struct listed_job job;
    struct collective_checks *checks;
};

static void begin(struct workload_run *run)
{
    const struct scenario *scenario = run->plan.scenario;
    struct listed_run *self = run->state = NEW(struct listed_run);
    self->job = (struct listed_job){&run->plan.calls->list, plan_endpoint_settings(&run->plan),
                                    scenario->job.barrier.timeout_ns,
                                    distribution_mean(&scenario->durations[DURATION_COMPUTE], 0),
                                    scenario->script.backend == BACKEND_GLOO};
    run->plan.workload = listed_workload(&self->job);
    if (run->observer)
        self->checks = collective_checks_create(
            run->observer, (struct collective_settings){HISTORY_LIVE, .aborts_on_violation = true});
}

static void add_results(struct workload_run *run, struct result *result)
{
    result->mode = text_copy("calls");
    result_add_collectives(result, ((struct listed_run *)run->state)->checks);
}

static void end(struct workload_run *run)
{
    free(run->state);
}

const struct workload_rules listed_rules = {begin, add_results, end, .ends_at_violation = true};
