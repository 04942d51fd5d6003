#include "sim/observe/ps/failing_job.h"

#include "src/base/duration.h"

/* By the pace that the job has had apart from faults; 0 if that does not tell. */
static int64_t undisturbed_end(const struct ps_waits *waits)
{
    const struct cluster *cluster = &waits->job->cluster;
    const struct activity *trainers = &waits->activities->nodes[cluster->servers];
    double all_steps = 0;
    for (uint32_t t = 0; t < cluster->trainers; t++)
        all_steps += cost_ledger_steps(waits->ledger, cluster->servers + t);
    if (all_steps == 0 || !waits->job->steps) return 0;
    const double mean_step_ns = cost_ledger_undisturbed_ns(waits->ledger) / all_steps;
    if (waits->job->total_steps > 0) return time_from_double(mean_step_ns * waits->job->most_steps);

    int64_t end_ns = 0;
    for (uint32_t t = 0; t < cluster->trainers; t++) {
        const uint32_t node = cluster->servers + t;
        const uint32_t steps = cost_ledger_steps(waits->ledger, node);
        double step_ns = mean_step_ns;
        if (steps > 0 && !cost_ledger_trouble(waits->ledger, node))
            step_ns = MAX(step_ns, (double)trainers[t].spent_ns[CATEGORY_COMPUTING] / steps);
        end_ns = MAX(end_ns, time_add(description_start_ns(waits->description, node),
                                      time_from_double(step_ns * waits->job->steps[t])));
    }
    return end_ns;
}

struct failing_job failing_job_make(const struct ps_waits *waits, const struct incident *incident,
                                    struct finding root)
{
    const bool is_timeout = incident->kind == INCIDENT_TIMEOUT;
    return (struct failing_job){.waits = waits,
                                .job = waits->job,
                                .incident = incident,
                                .root = root,
                                .is_by_silence = is_timeout && incident->point == AT_HEARTBEAT,
                                .is_by_barrier = is_timeout && incident->point != AT_HEARTBEAT,
                                .end_ns = undisturbed_end(waits)};
}

bool came_after_the_end(const struct failing_job *failure, uint16_t fault)
{
    const struct moment *at = &fault_of(failure, fault)->at;
    return at->kind == MOMENT_TIME && failure->end_ns > 0 && failure->end_ns < at->time_ns;
}

bool strikes_every_trainer(const struct failing_job *failure, uint16_t number)
{
    const struct fault *fault = fault_of(failure, number);
    const struct job *job = failure->job;
    if (fault->probability < 1 || fault->picked < fault->nodes.count || fault->history ||
        fault->at.step > job->most_steps)
        return false;
    for (size_t i = 0; i < fault->nodes.ranges.count; i++) {
        const struct node_range range = fault->nodes.ranges.items[i];
        if (range.first <= job->cluster.servers &&
            range.last + 1 >= job->cluster.servers + job->cluster.trainers)
            return true;
    }
    return false;
}

struct finding absence_in(const struct ps_waits *waits, uint32_t node, struct spell spell)
{
    const struct activity *activity = &waits->activities->nodes[node];
    return (struct finding){.node = node,
                            .state = spell.state,
                            .since_ns = spell.since_ns,
                            .until_ns = spell.until_ns,
                            .step = activity->step,
                            .waits_for = NO_NODE,
                            .fault = spell.fault,
                            .work = activity->work,
                            .busy_link = NO_NODE};
}

static int64_t all_attempts_ns(int64_t each_ns, uint32_t retries)
{
    return each_ns == NEVER ? NEVER : time_from_double((double)each_ns * (retries + 1.0));
}

int64_t rpc_patience_ns(const struct rpc_policy *policy)
{
    return all_attempts_ns(policy->deadline_ns, policy->retries);
}

int64_t barrier_patience_ns(const struct job *job)
{
    const bool is_retried = job->barrier.on_timeout == PSIM_RETRY;
    return all_attempts_ns(job->barrier.timeout_ns, is_retried ? job->barrier.retries : 0);
}

/* Only a request that is sent again is told that it may go on waiting. */
static int64_t held_request_patience_ns(const struct job *job)
{
    return job->barrier.rpc.retries > 0 ? NEVER : job->barrier.rpc.deadline_ns;
}

bool job_outlives_a_trainer(const struct job *job)
{
    if (!job_is_tolerant(job) || !job_waits_for_trainers(job) || job_has_ring(job))
        return job_is_tolerant(job);
    /* Each of Paddle's servers has a barrier, and only server:0's learns of a loss. */
    if (job->runtime == RUNTIME_PADDLE2 && job->cluster.servers > 1) return false;
    if (job_has_quorum(job)) return true;
    const bool evicts_the_silent =
        job->heartbeat.every_ns != NEVER && job->heartbeat.on_timeout == SILENCE_EVICT;
    const int64_t goes_on_ns =
        MIN(policy_goes_on(job->barrier.on_timeout) ? job->barrier.timeout_ns : NEVER,
            evicts_the_silent ? job->heartbeat.timeout_ns : NEVER);
    return goes_on_ns < held_request_patience_ns(job);
}

int64_t trainer_patience_ns(const struct job *job)
{

    return MIN(policy_goes_on(job->barrier.on_timeout) ? NEVER : barrier_patience_ns(job),
               held_request_patience_ns(job));
}
