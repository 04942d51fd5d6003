/* absences.h: the times that faults have nodes out of a failing job, held against its limits. */
#pragma once

#include "sim/observe/incidents.h"
#include "sim/observe/ps/ps_waits.h"

/* A job as the incident that ends it finds it. */
struct failing_job {
    const struct ps_waits *waits;
    const struct incident *incident;
    struct finding root; /* Of the incident's waits. */
    bool is_by_silence;  /* The incident is a heartbeat timeout, */
    bool is_by_barrier;  /* or any other timeout. */
    int64_t end_ns;      /* When the job would have ended undisturbed; 0 if that is not known. */
};

/* The surest of those that the job could not have survived. Its fault is 0 if there is none. */
struct finding absences_find_fatal(const struct failing_job *failure);

/* How long the job waits at its barrier, and for an answer, through all attempts. */
int64_t barrier_patience_ns(const struct job *job);
int64_t rpc_patience_ns(const struct job *job);
