#include "sim/forecast/likeliest_cause.h"
#include "sim/result/ps/ps_result.h"
#include "sim/run/workload_run.h"

static uint16_t find_cause(const struct forecaster *self, int64_t failed_ns,
                           const struct finding *root, int64_t *completes_ns)
{
    const uint16_t suspect = finding_fault(root);
    const struct failed_run run = {self->fired, failed_ns, suspect,
                                   .is_by_slow_work =
                                       suspect == 0 && root->state == STATE_COMPUTING};
    const struct likeliest_cause cause = likeliest_cause_find(self->context, run);
    *completes_ns = cause.completes_ns;
    return cause.fault;
}

static void begin(struct workload_run *run)
{
    if (!run->observer) return;
    const struct plan *plan = &run->plan;
    const struct run_options *options = run->options;
    const struct scenario *scenario = plan->scenario;
    struct ps_run *training = run->state = NEW(struct ps_run);
    *training = (struct ps_run){NULL, scenario, plan->corpus, options->wants_loss};
    struct forecaster forecaster = {0};
    if (!options->is_trial)
        forecaster = (struct forecaster){find_cause, plan, run->observer->statistics.fired};
    training->checks = ps_checks_create(
        run->observer,
        (struct ps_settings){plan->job, &scenario->latency, scenario->warn_ns,
                             options->wants_loss && options->wants_snapshots, forecaster});
}

static void add_results(struct workload_run *run, struct result *result)
{
    result_add_training(result, run->state);
}

static void end(struct workload_run *run)
{
    free(run->state);
}

const struct workload_rules ps_rules = {begin, add_results, end};
