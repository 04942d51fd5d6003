#include "sim/observe/ps/time_split.h"

#include "src/base/duration.h"
#include "src/base/memory.h"

#include "src/base/fatal.h"
#include <string.h>

struct time_split time_split_make(const struct job *job, const struct succession *succession,
                                  const int64_t *standstill_ns)
{
    const uint32_t nodes = cluster_size(&job->cluster);
    return (struct time_split){.job = job,
                               .succession = succession,
                               .standstill_ns = standstill_ns,
                               .holds_up = NEW_ARRAY(uint8_t, nodes),
                               .is_away = NEW_ARRAY(bool, nodes),
                               .holders[TIME_USEFUL] = nodes};
}

void time_split_free(struct time_split *split)
{
    free(split->holds_up);
    free(split->is_away);
}

static enum time_use current_use(const struct time_split *split)
{
    if (split->holders[TIME_RESTARTING] > 0 || split->is_recovering) return TIME_RESTARTING;
    if (split->holders[TIME_DETECTING] > 0) return TIME_DETECTING;
    return split->is_saving ? TIME_SAVING : TIME_USEFUL;
}

/* What was spent up to now has led to something, or has been written off. */
static void settle(struct time_split *split)
{
    split->unsettled_since_ns = split->since_ns;
    split->unsettled_stalled_ns = 0;
}

static void advance(struct time_split *split, int64_t now_ns)
{
    const enum time_use use = current_use(split);
    const int64_t ns = MAX(0, now_ns - split->since_ns);
    const int64_t stalled_ns = MIN(ns, *split->standstill_ns - split->standstill_seen_ns);
    split->standstill_seen_ns = *split->standstill_ns;
    split->spent_ns[use] += ns;
    split->since_ns += ns;
    if (use != TIME_USEFUL) {
        settle(split);
        return;
    }
    split->stalled_ns += stalled_ns;
    split->unsettled_stalled_ns += stalled_ns;
}

void time_split_close(struct time_split *split, struct verdict verdict)
{
    advance(split, verdict.time_ns);
    /* Nothing came of the time since the last update. */
    if (verdict.outcome == OUTCOME_HUNG)
        split->stalled_ns +=
            split->since_ns - split->unsettled_since_ns - split->unsettled_stalled_ns;
    /* The nodes run on for a latency after the end, and that is no part of the run. */
    int64_t over_ns = split->since_ns - verdict.time_ns;
    const enum time_use order[] = {current_use(split), TIME_DETECTING, TIME_USEFUL,
                                   TIME_RESTARTING,    TIME_SAVING,    TIME_REDONE};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        const int64_t ns = MIN(over_ns, split->spent_ns[order[i]]);
        split->spent_ns[order[i]] -= ns;
        over_ns -= ns;
    }
    ASSERT(over_ns == 0);
    split->stalled_ns = MIN(split->stalled_ns, split->spent_ns[TIME_USEFUL]);
}

/* A wait turns out to have been in vain only when it ends. */
static void write_off(struct time_split *split, int64_t waited_ns)
{
    const int64_t wasted_ns = MIN(waited_ns, split->since_ns - split->unsettled_since_ns);
    split->spent_ns[TIME_USEFUL] -= wasted_ns;
    split->spent_ns[TIME_DETECTING] += wasted_ns;
    split->stalled_ns -= MIN(wasted_ns, split->unsettled_stalled_ns);
    settle(split);
}

static void hold_up(struct time_split *split, uint32_t node, enum time_use use)
{
    split->holders[split->holds_up[node]]--;
    split->holds_up[node] = (uint8_t)use;
    split->holders[use]++;
}

static bool is_indispensable(const struct time_split *split, uint32_t node)
{
    const struct job *job = split->job;
    const bool moves_in_step =
        job_has_bound(job) || job_has_ring(job) ||
        (job_has_barrier(job) && job->barrier.quorum == job->cluster.trainers);
    if (cluster_shard(&job->cluster, node) != NO_NODE)
        return succession_needs(split->succession, node);
    return moves_in_step && !split->is_away[node];
}

static void go_down(struct time_split *split, const struct observation *crashed)
{
    const uint32_t node = crashed->node;
    if (!is_indispensable(split, node)) return;
    const bool awaits_manager = cluster_shard(&split->job->cluster, node) != NO_NODE &&
                                !succession_has_only(split->succession, node);
    const struct job *job = split->job;
    const bool is_evicted_first =
        cluster_role(&job->cluster, node) == ROLE_TRAINER && job_is_tolerant(job) &&
        crashed->until_ns > time_add(crashed->time_ns, job->barrier.timeout_ns);
    hold_up(split, node,
            crashed->until_ns == NEVER || awaits_manager || is_evicted_first ? TIME_DETECTING
                                                                             : TIME_RESTARTING);
}

static void follow_copies(struct time_split *split, const struct observation *observation)
{
    const struct cluster *cluster = &split->job->cluster;
    const bool took_over = observation->kind == OBS_TOOK_OVER;
    const uint32_t shard =
        took_over ? cluster_shard(cluster, observation->node) : observation->peer;
    for (uint32_t c = 0; c < cluster_copies(cluster); c++) {
        const uint32_t node = cluster_copy(cluster, shard, c);
        if (!succession_needs(split->succession, node)) hold_up(split, node, TIME_USEFUL);
    }
    if (!took_over) return;
    hold_up(split, observation->node, TIME_USEFUL);
    split->is_recovering |= observation->is_blank;
    split->is_saving &= shard != COORDINATOR;
}

static void undo_work_since(struct time_split *split, uint32_t checkpoint)
{
    for (int i = 0; i < 2 && split->checkpoints[0].number > checkpoint; i++) {
        split->checkpoints[0] = split->checkpoints[1];
        memset(&split->checkpoints[1], 0, sizeof split->checkpoints[1]);
    }
    split->spent_ns[TIME_REDONE] += split->spent_ns[TIME_USEFUL] - split->checkpoints[0].useful_ns;
    split->spent_ns[TIME_USEFUL] = split->checkpoints[0].useful_ns;
    split->stalled_ns = split->checkpoints[0].stalled_ns;
}

void time_split_observe(struct time_split *split, const struct observation *observation)
{
    const uint32_t node = observation->node;
    const bool is_coordinator = split->job->cluster.servers > 0 &&
                                succession_speaker(split->succession, observation) == COORDINATOR;
    const bool is_save = observation->kind == OBS_SAVED ||
                         (observation->kind == OBS_WORKING && observation->work == DURATION_SAVE);
    if (is_save ? !is_coordinator : observation->kind == OBS_WORKING) return;
    advance(split, observation->time_ns);
    switch (observation->kind) {
    case OBS_CRASHED: go_down(split, observation); break;
    case OBS_STARTED:
        if (!succession_misses(split->succession, node)) hold_up(split, node, TIME_USEFUL);
        split->is_recovering |= node < split->job->cluster.servers &&
                                observation->incarnation > 0 && split->job->replicas == 0;
        break;
    case OBS_TOOK_OVER:
    case OBS_IN_SYNC: follow_copies(split, observation); break;
    case OBS_UPDATED: settle(split); break;
    case OBS_TIMED_OUT:
        if (observation->point != AT_HEARTBEAT) write_off(split, split->job->barrier.timeout_ns);
        break;
    case OBS_GAVE_UP:
        if (observation->is_fatal && observation->status == STATUS_TIMED_OUT)
            write_off(split, NEVER);
        break;
    case OBS_WORKING: split->is_saving = true; break;
    case OBS_SAVED:
        split->is_saving = false;
        settle(split);
        split->checkpoints[1] = split->checkpoints[0];
        split->checkpoints[0].number = observation->step;
        split->checkpoints[0].useful_ns = split->spent_ns[TIME_USEFUL];
        split->checkpoints[0].stalled_ns = split->stalled_ns;
        break;
    case OBS_RECOVERING: split->is_recovering = true; break;
    case OBS_RECOVERED:
        split->is_recovering = split->is_saving = false;
        settle(split);
        undo_work_since(split, observation->step);
        break;
    default:
        if (observation->kind == OBS_EVICTED && observation->point == AT_RENDEZVOUS)
            write_off(split, split->job->manager.last_call_ns);
        split->is_away[observation->peer] = observation->kind != OBS_JOINED;
        hold_up(split, observation->peer, TIME_USEFUL);
    }
}
