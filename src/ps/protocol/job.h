/* job.h: what every node is told before it starts. */
#pragma once

#include "src/model/dataset.h"
#include "src/model/optimizer.h"
#include "src/node/cluster.h"
#include "src/node/rpc.h"
#include "src/ps/protocol/messages.h"
#include "src/ps/protocol/mode.h"
#include "src/ps/table/layout.h"

#include <psim.h>

enum { COORDINATOR = 0, STEPS_MAX = 1000 * 1000 * 1000, RING_ROUNDS_MAX = 256, REPLICAS_MAX = 7 };

enum runtime { RUNTIME_PSIM, RUNTIME_PADDLE2 };

/* Paddle 2.6's client sums so many async gradients into a push, has so many of those under way, and
 * its flush sleeps so long. */
enum { PADDLE_MERGE = 13, PADDLE_PUSHES_AT_ONCE = 13, PADDLE_FLUSH_NS = 100 * 1000 * 1000 };

enum late_work { LATE_DROP, LATE_CANCEL };
enum finished_policy { FINISHED_LEAVE, FINISHED_MISSING };
enum merge { MERGE_SUM, MERGE_MEAN };
enum silence_policy { SILENCE_EVICT, SILENCE_ABORT };

struct step_range {
    uint32_t first; /* 0 for none. */
    uint32_t last;
};

/* A length in steps or in time: one of the two is 0. */
struct period {
    uint32_t steps;
    int64_t ns;
};

/* How a ring's hops get their times; see src/collective/ring_closed_form.c. */
enum ring_form { RING_HOP_BY_HOP, RING_BY_FORMULA, RING_BY_SAMPLE };

struct job {
    struct cluster cluster;
    enum runtime runtime;
    const struct mode *mode;
    struct optimizer optimizer;
    uint32_t total_steps; /* Of all trainers together; 0 if each has its own. */
    bool is_elastic;
    uint32_t replicas;
    uint32_t threads;
    uint32_t staleness;
    uint32_t k_steps;
    uint32_t ring_rounds;
    enum ring_form ring_form;
    uint32_t snapshot_every; /* Updates; 0 for the first and last alone. */
    struct period checkpoint_every;
    double update_rate; /* Like the next, bytes a second; 0 for no limit. */
    double checkpoint_rate;
    struct rpc_policy rpc;

    struct {
        const struct psim_barrier_type *type;
        int64_t timeout_ns;
        enum psim_timeout_policy on_timeout;
        uint32_t retries;
        uint32_t quorum;
        enum late_work late;
        enum finished_policy finished;
        struct rpc_policy rpc;
    } barrier;

    struct {
        bool enabled;
        uint32_t queue_size;
        uint32_t max_merge;
        enum merge merge;
        uint32_t wait_times;
        uint32_t sends_before_pull;
        bool independent_pull;
        uint32_t pool_size;
    } communicator;

    struct {
        int64_t every_ns;
        int64_t timeout_ns;
        enum silence_policy on_timeout;
    } heartbeat;

    struct {
        int64_t failover_ns;  /* From a server's crash until the manager acts on it. */
        int64_t silence_ns;   /* The same from its last heartbeat. */
        int64_t last_call_ns; /* How long a ring that has timed out waits for its members. */
    } manager;

    struct {
        uint32_t micro_batches;
        uint64_t pretend_bytes; /* Of one micro-batch's activations; 0 for the real size. */
        struct rpc_policy rpc;
        struct step_range profile;
    } heter;

    const struct model *model;
    struct layout layout; /* Over the servers, or over the ring. */
    struct layout whole;  /* One shard, for trainers that keep their own parameters. */
    struct batching batching;
    const uint32_t *steps; /* Per trainer. NULL for a real job, which does not say. */
    uint32_t most_steps;   /* With `total_steps`: a trainer's share, if all are there. */
    /* That each trainer pushes to. NULL if that is server:0 for all. */
    const uint32_t *first_servers;
    const int64_t *starts_ns; /* Each node's planned start. NULL if all start at 0. */
};

static inline bool job_has_barrier(const struct job *job)
{
    return job->mode->coupling == COUPLING_BARRIER;
}

static inline bool job_has_bound(const struct job *job)
{
    return job->mode->coupling == COUPLING_BOUND;
}

static inline bool job_has_ring(const struct job *job)
{
    return job->mode->coupling == COUPLING_RING;
}

static inline uint32_t job_ring_hops(const struct job *job, uint32_t members)
{
    return (job->ring_rounds > 1 ? job->ring_rounds : 1) * 2 * (members - 1);
}

static inline bool job_has_quorum(const struct job *job)
{
    return job_has_barrier(job) && job->barrier.quorum < job->cluster.trainers;
}

/* Whether trainers wait for each other, for as long as the barrier's timeout. */
static inline bool job_waits_for_trainers(const struct job *job)
{
    return job->mode->coupling != COUPLING_NONE;
}

/* How many steps a trainer computes at once. */
static inline uint32_t job_threads(const struct job *job)
{
    return job->communicator.enabled || job->mode->always_has_threads ? job->threads : 1;
}

/* Whether a trainer that has ended is still waited for. */
static inline bool job_awaits_finished(const struct job *job)
{
    return job_waits_for_trainers(job) && job->barrier.finished == FINISHED_MISSING &&
           !job->is_elastic;
}

/* Whether the job goes on without the trainer just now, since it is planned to come later. */
static inline bool job_excuses(const struct job *job, uint32_t trainer, int64_t now_ns)
{
    return (job->total_steps > 0 || job->is_elastic) && job->starts_ns &&
           job->starts_ns[job->cluster.servers + trainer] > now_ns;
}

static inline bool job_is_spent(const struct job *job, uint32_t steps_done)
{
    return job->total_steps > 0 && steps_done >= job->total_steps;
}

/* Paddle logs a line about a push or pull that has failed, and goes on without it. */
static inline bool job_shrugs_off(const struct job *job, unsigned request)
{
    return job->runtime == RUNTIME_PADDLE2 && PS_PROTOCOL.messages[request].carries_values;
}

/* Paddle's geo rounds are driven by the ids of a sparse table. Without one, there are none. */
static inline bool job_trains_alone(const struct job *job)
{
    return job->runtime == RUNTIME_PADDLE2 && job->mode->trainers_optimize && job->model->type &&
           job->model->embedding == 0;
}

/* Whether a timeout lets the step go on without the missing. */
static inline bool policy_goes_on(enum psim_timeout_policy policy)
{
    return policy == PSIM_PROCEED || policy == PSIM_EVICT;
}

/* Whether the job can complete without some of its trainers. */
static inline bool job_is_tolerant(const struct job *job)
{
    if (job_has_ring(job)) return job->is_elastic && job->barrier.on_timeout == PSIM_EVICT;
    if (!job_waits_for_trainers(job)) return true;
    return policy_goes_on(job->barrier.on_timeout) || job_has_quorum(job) ||
           (job->heartbeat.every_ns != PSIM_NEVER && job->heartbeat.on_timeout == SILENCE_EVICT);
}

/* Whether it is a ring that forms again without the missing. */
static inline bool job_reforms_ring(const struct job *job)
{
    return job->is_elastic && job_is_tolerant(job);
}
