/* failing_job.h: a job as the incident that ends it finds it, and how much it can bear. */
#pragma once

#include "sim/observe/incidents.h"
#include "sim/observe/ps/ps_waits.h"

struct failing_job {
    const struct ps_waits *waits;
    const struct job *job;
    const struct incident *incident;
    struct finding root; /* Of the incident's waits. */
    bool is_by_silence;  /* The incident is a heartbeat timeout, */
    bool is_by_barrier;  /* or any other timeout. */
    int64_t end_ns;      /* When the job would have ended undisturbed; 0 if that is not known. */
};

struct failing_job failing_job_make(const struct ps_waits *waits, const struct incident *incident,
                                    struct finding root);

static inline const struct fault *fault_of(const struct failing_job *failure, uint16_t number)
{
    return description_fault(failure->waits->description, number);
}

/* Whether the fault is set for a time that the job, undisturbed, would not have reached. */
bool came_after_the_end(const struct failing_job *failure, uint16_t fault);

bool strikes_every_trainer(const struct failing_job *failure, uint16_t number);

struct finding absence_in(const struct ps_waits *waits, uint32_t node, struct spell spell);

/* How long the job waits at its barrier, and for an answer, through all attempts. */
int64_t barrier_patience_ns(const struct job *job);
int64_t rpc_patience_ns(const struct rpc_policy *policy);

/* How long a job that needs every trainer can wait for one. */
int64_t trainer_patience_ns(const struct job *job);

/* Whether the job is tolerant, and its limits let the others go on before they give up. */
bool job_outlives_a_trainer(const struct job *job);
