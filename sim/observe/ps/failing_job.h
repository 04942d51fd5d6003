/* failing_job.h: a job as the incident that ends it finds it, and how much it can bear. */
#pragma once

#include "sim/observe/incidents.h"
#include "sim/observe/ps/ps_waits.h"

struct failing_job {
    const struct ps_waits *waits;
    const struct job *job;
    const struct incident *incident;
    struct finding root; /* Of the incident's waits. */
    bool is_by_silence;  /* The incident is a heartbeat timeout. */
};

struct failing_job failing_job_make(const struct ps_waits *waits, const struct incident *incident,
                                    struct finding root);

static inline const struct fault *fault_of(const struct failing_job *failure, uint16_t number)
{
    return description_fault(failure->waits->description, number);
}

/* How long the job waits at its barrier, and for an answer, through all attempts. */
int64_t barrier_patience_ns(const struct job *job);
int64_t rpc_patience_ns(const struct rpc_policy *policy);
