/* job.h: what every node is told before it starts. Nodes are numbered servers first, then
 * trainers, then heters. */
#pragma once

#include "src/model/dataset.h"
#include "src/model/optimizer.h"
#include "src/ps/table/layout.h"

#include <psim.h>

enum role { ROLE_SERVER, ROLE_TRAINER, ROLE_HETER, ROLE_COUNT };

enum { NO_NODE = INT32_MAX, COORDINATOR = 0, STEPS_MAX = 1000 * 1000 * 1000 };

enum mode { MODE_SYNC, MODE_ASYNC, MODE_HALF_ASYNC, MODE_GEO, MODE_SSP, MODE_ALLREDUCE };
enum late_work { LATE_DROP, LATE_CANCEL };
enum merge { MERGE_SUM, MERGE_MEAN };
enum silence_policy { SILENCE_EVICT, SILENCE_ABORT };

struct cluster {
    uint32_t servers;
    uint32_t trainers;
    uint32_t heters;
};

struct rpc_policy {
    int64_t deadline_ns; /* Per attempt. */
    uint32_t retries;
};

struct step_range {
    uint32_t first; /* 0 for none. */
    uint32_t last;
};

/* A length in steps or in time: one of the two is 0. */
struct period {
    uint32_t steps;
    int64_t ns;
};

struct job {
    struct cluster cluster;
    enum mode mode;
    struct optimizer optimizer;
    uint32_t threads;
    uint32_t staleness;
    uint32_t k_steps;
    uint32_t snapshot_every; /* Updates; 0 for the first and last alone. */
    struct period checkpoint_every;
    struct rpc_policy rpc;

    struct {
        const struct psim_barrier_type *type;
        int64_t timeout_ns;
        enum psim_timeout_policy on_timeout;
        uint32_t retries;
        uint32_t quorum;
        enum late_work late;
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
        uint32_t micro_batches;
        uint64_t pretend_bytes; /* Of one micro-batch's activations; 0 for the real size. */
        struct rpc_policy rpc;
        struct step_range profile;
    } heter;

    const struct model *model;
    struct layout layout; /* Over the servers, or over the ring. */
    struct layout whole;  /* One shard, for trainers that keep their own parameters. */
    struct batching batching;
    const uint32_t *steps; /* Per trainer. */
    uint32_t most_steps;
};

static inline uint32_t cluster_size(const struct cluster *cluster)
{
    return cluster->servers + cluster->trainers + cluster->heters;
}

static inline enum role cluster_role(const struct cluster *cluster, uint32_t node)
{
    if (node < cluster->servers) return ROLE_SERVER;
    return node < cluster->servers + cluster->trainers ? ROLE_TRAINER : ROLE_HETER;
}

static inline uint32_t cluster_count(const struct cluster *cluster, enum role role)
{
    if (role == ROLE_SERVER) return cluster->servers;
    return role == ROLE_TRAINER ? cluster->trainers : cluster->heters;
}

static inline uint32_t cluster_node(const struct cluster *cluster, enum role role, uint32_t index)
{
    if (role == ROLE_SERVER) return index;
    return cluster->servers + (role == ROLE_HETER ? cluster->trainers : 0) + index;
}

static inline uint32_t cluster_index(const struct cluster *cluster, uint32_t node)
{
    return node - cluster_node(cluster, cluster_role(cluster, node), 0);
}

/* Whether trainers wait for each other, for as long as the barrier's timeout. */
static inline bool job_waits_for_trainers(const struct job *job)
{
    return job->mode == MODE_SYNC || job->mode == MODE_SSP || job->mode == MODE_ALLREDUCE;
}

/* Whether the job can complete without some of its trainers. */
static inline bool job_is_tolerant(const struct job *job)
{
    if (job->mode == MODE_ALLREDUCE) return false;
    if (job->mode != MODE_SYNC && job->mode != MODE_SSP) return true;
    return job->barrier.on_timeout == PSIM_PROCEED || job->barrier.on_timeout == PSIM_EVICT ||
           (job->mode == MODE_SYNC && job->barrier.quorum < job->cluster.trainers) ||
           (job->heartbeat.every_ns != PSIM_NEVER && job->heartbeat.on_timeout == SILENCE_EVICT);
}
