#include "sim/observe/ps/failing_job.h"

#include "src/base/duration.h"

struct failing_job failing_job_make(const struct ps_waits *waits, const struct incident *incident,
                                    struct finding root)
{
    return (struct failing_job){.waits = waits,
                                .job = waits->job,
                                .incident = incident,
                                .root = root,
                                .is_by_silence = incident->kind == INCIDENT_TIMEOUT &&
                                                 incident->point == AT_HEARTBEAT};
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
