/* barrier_terms.h: a job and its messages in the terms of psim.h, for whoever hosts a barrier. */
#pragma once

#include "src/ps/protocol/job.h"

static inline struct psim_barrier_config barrier_config_of(const struct job *job,
                                                           uint32_t first_step)
{
    return (struct psim_barrier_config){.trainers = job->cluster.trainers,
                                        .first_step = first_step,
                                        .quorum = job->barrier.quorum,
                                        .retries = job->barrier.retries,
                                        .on_timeout = job->barrier.on_timeout,
                                        .timeout_ns = job->barrier.timeout_ns};
}

static inline enum psim_phase barrier_phase_of(unsigned request)
{
    return request == MESSAGE_SEND_BARRIER ? PSIM_SEND : PSIM_FETCH;
}

static inline enum status barrier_status_of(enum psim_verdict verdict)
{
    static const enum status statuses[] = {
        [PSIM_PASS] = STATUS_OK, [PSIM_LATE] = STATUS_LATE, [PSIM_INVALID] = STATUS_INVALID};
    return statuses[verdict];
}
