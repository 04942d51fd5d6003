#include "sim/plan/trace_survey.h"

static void survey_one(struct trace_survey *survey, const struct distribution *times,
                       uint32_t index)
{
    if (times->kind != DISTRIBUTION_TRACE) return;
    const size_t *offsets = &times->trace->offsets[index % times->trace->workers];
    const uint64_t steps = offsets[1] - offsets[0];
    survey->most_steps = MAX(survey->most_steps, steps);
    if (survey->file && survey->steps <= steps) return;
    free(survey->file);
    survey->file = text_copy(times->file);
    survey->steps = steps;
}

struct trace_survey trace_survey_make(const struct plan *plan)
{
    const struct cluster *cluster = &plan->job->cluster;
    const struct trace *shared = plan_node_setup(plan, cluster->servers).work->trace;
    struct trace_survey survey = {0};
    for (uint32_t node = 0; node < cluster_size(cluster); node++) {
        const struct distribution *work = plan_node_setup(plan, node).work;
        survey_one(&survey, work, cluster_index(cluster, node));
        survey_one(&survey, &plan->scenario->latency, cluster_index(cluster, node));
        if (cluster_role(cluster, node) == ROLE_TRAINER && work->trace != shared) shared = NULL;
    }
    survey.workers = shared ? shared->workers : 0;
    return survey;
}

char *trace_survey_misfit(const struct trace_survey *survey, uint32_t trainers)
{
    if (survey->workers == 0 || survey->workers == trainers) return NULL;
    if (trace_has_whole_steps(survey))
        return text_copy("the trace has one time per step and none per worker, so all trainers "
                         "replay the same times and never wait for each other; times with a "
                         "`worker` or `rank` column say how far apart they arrive");
    if (survey->workers > trainers)
        return text_format("the trace has %u workers, and only the first %u are replayed; `--set "
                           "cluster.trainers=%u` uses all",
                           survey->workers, trainers, survey->workers);
    return text_format("the trace has %u workers, whose times the %u trainers share; %u real "
                       "machines would spread further, and need a longer timeout",
                       survey->workers, trainers, trainers);
}
