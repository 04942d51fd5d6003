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
    uint32_t spent;              /* Nodes that are. */
    struct standing standings[]; /* Of the servers and the trainers. Heters decide nothing. */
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
    if (standing->state == FINISHED) return;
    if (observation->kind == OBS_CRASHED) set_spent(self, observation->node, false);
    if (standing->is_dead)
        set_state(self, observation->node, GONE);
    else if (observation->kind == OBS_CRASHED) /* Before its first start, it loses nothing. */
        set_state(self, observation->node,
                  is_server && observation->incarnation > 0 ? RECALLED : RUNNING);
}

static enum outcome observe(struct completion *completion, const struct observation *observation)
{
    struct ps_completion *self = OWNER(completion, struct ps_completion, base);
    const uint32_t node = observation->node;
    if (cluster_role(&self->job->cluster, node) == ROLE_HETER) return OUTCOME_OPEN;
    switch (observation->kind) {
    case OBS_CRASHED:
    case OBS_PAUSED: went_down(self, observation); break;
    case OBS_FINISHED:
        set_state(self, node, observation->generation < self->generation ? RECALLED : FINISHED);
        break;
    case OBS_REJOINING:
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
    if (cluster_role(&self->job->cluster, node) != ROLE_HETER) set_state(self, node, GONE);
    return outcome_by_now(self);
}

static void destroy(struct completion *completion)
{
    free(OWNER(completion, struct ps_completion, base));
}

struct completion *ps_completion_create(const struct workload *workload)
{
    const size_t nodes = (size_t)workload->cluster.servers + workload->cluster.trainers;
    struct ps_completion *self = memory_zeroed(1, sizeof *self + nodes * sizeof(struct standing));
    self->base = (struct completion){never_starts, observe, destroy};
    self->job = workload->job;
    self->running = workload->cluster.trainers;
    return &self->base;
}
