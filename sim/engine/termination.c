#include "sim/engine/termination.h"

#include "src/base/duration.h"

/* A job that keeps restarting, and never gets further than it has been, has hung too. The limit is
 * a thousand restarts and ten more per node, or a hundred times as many lesser faults. */
enum { CHURN_LIMIT = 100000, CHURN_LIMIT_PER_NODE = 1000 };

void liveness_add(struct liveness *total, const struct liveness *more)
{
    total->active_ns = MAX(total->active_ns, more->active_ns);
    total->progress_ns = MAX(total->progress_ns, more->progress_ns);
    total->advance_ns = MAX(total->advance_ns, more->advance_ns);
    total->pending += more->pending;
    total->churn += more->churn;
}

void termination_rule(struct termination *termination, enum outcome outcome, int64_t time_ns)
{
    if (termination->verdict.outcome == OUTCOME_OPEN)
        termination->verdict = (struct verdict){outcome, time_ns, false};
}

struct termination termination_make(const struct plan *plan)
{
    struct completion *completion = plan->workload.create_completion(&plan->workload);
    struct termination termination = {.plan = plan, .completion = completion};
    const int64_t *starts_ns = plan->description.starts_ns;
    for (uint32_t node = 0; starts_ns && node < cluster_size(&plan->workload.cluster); node++)
        if (starts_ns[node] == NEVER)
            termination_rule(&termination, completion->never_starts(completion, node), 0);
    return termination;
}

void termination_free(struct termination *termination)
{
    termination->completion->destroy(termination->completion);
}

void termination_observe(struct termination *termination, const struct observation *observation)
{
    if (!observation_is(observation, LIFECYCLE_KINDS)) return;
    struct completion *completion = termination->completion;
    termination_rule(termination, completion->observe(completion, observation),
                     observation->time_ns);
}

void termination_look_ahead(struct termination *termination, const struct liveness *liveness,
                            int64_t next_ns)
{
    const struct scenario *scenario = termination->plan->scenario;
    const int64_t limit_ns = MIN(scenario->time_limit_ns, TIME_MAX);
    const int64_t stalls_ns = time_add(liveness->progress_ns, scenario->stall_limit_ns);
    if (liveness->advance_ns != termination->advance.time_ns)
        termination->advance = (struct advance){liveness->advance_ns, liveness->churn};
    const uint64_t churn_limit =
        CHURN_LIMIT +
        (uint64_t)CHURN_LIMIT_PER_NODE * cluster_size(&termination->plan->workload.cluster);
    const bool goes_in_circles =
        liveness->churn - termination->advance.churn > churn_limit &&
        liveness->active_ns - liveness->advance_ns > scenario->stall_limit_ns;
    const bool is_silent = next_ns == NEVER && liveness->pending == 0;
    if (termination->verdict.outcome != OUTCOME_OPEN) return;
    if (is_silent || goes_in_circles)
        termination->verdict = (struct verdict){
            OUTCOME_HUNG, MAX(liveness->active_ns, liveness->progress_ns), is_silent};
    else if (liveness->pending == 0 && next_ns > stalls_ns && stalls_ns <= limit_ns)
        termination_rule(termination, OUTCOME_HUNG, MAX(stalls_ns, liveness->active_ns));
    else if (next_ns > limit_ns)
        termination_rule(termination, OUTCOME_STOPPED, limit_ns);
}
