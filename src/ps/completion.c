#include "src/ps/completion.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/base/memory.h"
#include "src/ps/protocol/job.h"

enum progress_state {
    RUNNING,
    FINISHED,
    RECALLED, /* Finished before a rollback, so due to run again. For a server: due to load. */
    GONE,
};

struct standing {
    uint8_t state;        /* enum progress_state */
    bool is_out_of_reach; /* A rollback cannot call it back. */
    bool is_dead;
    bool is_spent; /* Its parameters have had the job's `total_steps`. */
};

/* With replicas, a server's standing is that of its shard. Sets have a bit per copy. */
struct copy_standings {
    uint32_t primary;
    uint32_t epoch;
    uint32_t in_sync;
    uint32_t dead;
};

struct ps_completion {
    struct completion base;
    const struct job *job;
    uint32_t generation;
    bool is_recovering;
    bool has_trained;  /* Some update stands. */
    uint32_t running;  /* Trainers that are running, or due to. */
    uint32_t recalled; /* Of those. */
    uint32_t finished; /* In the current generation. */
    uint32_t servers_returning;
    uint32_t servers_lost;
    struct copy_standings *shards; /* NULL without replicas. */
    uint32_t spent;                /* Nodes that are. */
    struct standing standings[];   /* Of the servers and the trainers. Heters decide nothing. */
};

static void count(struct ps_completion *self, uint32_t node, uint32_t change)
{
    const enum progress_state state = self->standings[node].state;
    if (cluster_role(&self->job->cluster, node) == ROLE_SERVER) {
        self->servers_returning += state == RECALLED ? change : 0;
        self->servers_lost += state == GONE ? change : 0;
    } else {
        self->running += state == RUNNING || state == RECALLED ? change : 0;
        self->recalled += state == RECALLED ? change : 0;
        self->finished += state == FINISHED ? change : 0;
    }
}

static void set_state(struct ps_completion *self, uint32_t node, enum progress_state state)
{
    struct standing *standing = &self->standings[node];
    if (state == RECALLED && (standing->is_out_of_reach || standing->is_dead)) state = GONE;
    count(self, node, -1U);
    standing->state = (uint8_t)state;
    count(self, node, 1);
    ASSERT(self->running + self->finished <= self->job->cluster.trainers);
}

static void set_spent(struct ps_completion *self, uint32_t node, bool is_spent)
{
    self->spent = self->spent - self->standings[node].is_spent + is_spent;
    self->standings[node].is_spent = is_spent;
}

static bool is_complete(const struct ps_completion *self)
{
    const struct job *job = self->job;
    if (job->total_steps > 0 && self->spent < MAX(1, job->cluster.servers)) return false;
    return self->finished == job->cluster.trainers || (job_is_tolerant(job) && self->has_trained);
}

static enum outcome outcome_by_now(const struct ps_completion *self)
{
    /* Trainers do not know how far the job has got. It ends them. */
    if (self->spent > 0 && self->spent == self->job->cluster.servers && !self->is_recovering)
        return OUTCOME_COMPLETED;
    /* With a server lost, the word to run again may never come, and could do no good. */
    if (self->running > (self->servers_lost > 0 ? self->recalled : 0)) return OUTCOME_OPEN;
    /* The manager of an elastic ring ends the job, once it has heard from those that finish. */
    if (self->job->is_elastic && self->finished > 0) return OUTCOME_OPEN;
    /* A rollback that is still to come would call the finished trainers back. */
    const bool may_recall = self->finished > 0 && self->servers_lost == 0;
    if (may_recall && (self->servers_returning > 0 || self->is_recovering)) return OUTCOME_OPEN;
    return may_recall && is_complete(self) ? OUTCOME_COMPLETED : OUTCOME_ABORTED;
}

static void recall_finished(struct ps_completion *self)
{
    const struct cluster *cluster = &self->job->cluster;
    for (uint32_t node = cluster->servers; node < cluster->servers + cluster->trainers; node++) {
        self->standings[node].is_out_of_reach = false;
        if (self->standings[node].state == FINISHED) set_state(self, node, RECALLED);
    }
}

static void went_down(struct ps_completion *self, const struct observation *observation)
{
    struct standing *standing = &self->standings[observation->node];
    const bool is_server = observation->node < self->job->cluster.servers;
    standing->is_dead = observation->until_ns == NEVER;
    if (standing->state == FINISHED && !self->job->is_elastic) return;
    if (is_server && observation->kind == OBS_CRASHED) set_spent(self, observation->node, false);
    if (standing->is_dead)
        set_state(self, observation->node, GONE);
    else if (observation->kind == OBS_CRASHED) /* Before its first start, it loses nothing. */
        set_state(self, observation->node,
                  is_server && observation->incarnation > 0 ? RECALLED : RUNNING);
}

/* A shard is lost once no copy that could take over will ever run again. */
static void review_shard(struct ps_completion *self, uint32_t number)
{
    const struct copy_standings *shard = &self->shards[number];
    if ((shard->in_sync & ~shard->dead) == 0)
        set_state(self, number, GONE);
    else if (self->standings[number].state == GONE)
        set_state(self, number, RECALLED);
}

static void copy_went_down(struct ps_completion *self, uint32_t node, bool is_dead, bool is_blank)
{
    const uint32_t number = cluster_shard(&self->job->cluster, node);
    const uint32_t bit = 1U << cluster_copy_number(&self->job->cluster, node);
    struct copy_standings *shard = &self->shards[number];
    shard->dead = is_dead ? shard->dead | bit : shard->dead & ~bit;
    if (node == shard->primary && is_blank) set_spent(self, number, false);
    if (node == shard->primary && (is_dead || is_blank)) set_state(self, number, RECALLED);
    review_shard(self, number);
}

/* The server that the observation of a copy is about; NO_NODE if there is no more to make of it. */
static uint32_t follow_copy(struct ps_completion *self, const struct observation *observation)
{
    const uint32_t number = cluster_shard(&self->job->cluster, observation->node);
    struct copy_standings *shard = &self->shards[number];
    if (observation->kind == OBS_CRASHED || observation->kind == OBS_PAUSED) {
        copy_went_down(self, observation->node, observation->until_ns == NEVER,
                       observation->kind == OBS_CRASHED && observation->incarnation > 0);
        return NO_NODE;
    }
    if (observation->kind == OBS_TOOK_OVER && observation->epoch > shard->epoch) {
        shard->primary = observation->node;
        shard->epoch = observation->epoch;
        set_spent(self, number, false);
        set_state(self, number, RECALLED);
    }
    return observation->node == shard->primary ? number : NO_NODE;
}

static enum outcome follow_manager(struct ps_completion *self,
                                   const struct observation *observation)
{
    if (observation->kind == OBS_IN_SYNC) {
        self->shards[observation->peer].in_sync = observation->copies;
        review_shard(self, observation->peer);
        return outcome_by_now(self);
    }
    const bool is_short = self->job->total_steps > 0 && self->spent == 0;
    return observation->kind == OBS_FINISHED && !is_short ? OUTCOME_COMPLETED : OUTCOME_ABORTED;
}

static enum outcome observe(struct completion *completion, const struct observation *observation)
{
    struct ps_completion *self = OWNER(completion, struct ps_completion, base);
    const enum role role = cluster_role(&self->job->cluster, observation->node);
    if (role == ROLE_HETER) return OUTCOME_OPEN;
    if (role == ROLE_MANAGER) return follow_manager(self, observation);
    const uint32_t node =
        self->shards && role != ROLE_TRAINER ? follow_copy(self, observation) : observation->node;
    if (node == NO_NODE) return outcome_by_now(self);
    switch (observation->kind) {
    case OBS_CRASHED:
    case OBS_PAUSED: went_down(self, observation); break;
    case OBS_FINISHED:
        set_state(self, node, observation->generation < self->generation ? RECALLED : FINISHED);
        break;
    case OBS_REJOINING:
    case OBS_CAUGHT_UP: set_state(self, node, RUNNING); break;
    case OBS_LOADED:
        set_spent(self, node, false);
        set_state(self, node, RUNNING);
        break;
    case OBS_SPENT: set_spent(self, node, true); break;
    case OBS_GAVE_UP:
        if (observation->is_fatal) return OUTCOME_ABORTED;
        set_state(self, node, GONE);
        break;
    case OBS_ABORTED: return OUTCOME_ABORTED;
    case OBS_DIVERGED: return OUTCOME_DIVERGED;
    case OBS_TRAINED: self->has_trained = true; break;
    case OBS_RECOVERING: self->is_recovering = true; break;
    case OBS_RECOVERED:
        self->is_recovering = false;
        self->has_trained = observation->step > 0;
        self->generation = observation->generation;
        recall_finished(self);
        break;
    case OBS_UNREACHABLE:
        self->standings[observation->peer].is_out_of_reach = true;
        if (self->standings[observation->peer].state == RECALLED)
            set_state(self, observation->peer, GONE);
        break;
    default: break;
    }
    return outcome_by_now(self);
}

static enum outcome never_starts(struct completion *completion, uint32_t node)
{
    struct ps_completion *self = OWNER(completion, struct ps_completion, base);
    const enum role role = cluster_role(&self->job->cluster, node);
    if (role == ROLE_MANAGER) return OUTCOME_ABORTED;
    if (self->shards && cluster_shard(&self->job->cluster, node) != NO_NODE)
        copy_went_down(self, node, true, false);
    else if (role != ROLE_HETER)
        set_state(self, node, GONE);
    return outcome_by_now(self);
}

static void destroy(struct completion *completion)
{
    struct ps_completion *self = OWNER(completion, struct ps_completion, base);
    free(self->shards);
    free(self);
}

struct completion *ps_completion_create(const struct workload *workload)
{
    const size_t nodes = (size_t)workload->cluster.servers + workload->cluster.trainers;
    struct ps_completion *self = memory_zeroed(1, sizeof *self + nodes * sizeof(struct standing));
    self->base = (struct completion){never_starts, observe, destroy};
    self->job = workload->job;
    self->running = workload->cluster.trainers;
    const struct cluster *cluster = &workload->cluster;
    if (cluster->standbys > 0) self->shards = NEW_ARRAY(struct copy_standings, cluster->servers);
    for (uint32_t s = 0; self->shards && s < cluster->servers; s++)
        self->shards[s] =
            (struct copy_standings){.primary = s, .in_sync = (1U << cluster_copies(cluster)) - 1};
    return &self->base;
}
