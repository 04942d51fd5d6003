#include "sim/observe/succession.h"

#include "sim/scenario/node_set.h"

/* What follows from a record that all copies have. It stands whoever does it first. */
static const uint64_t EFFECT_KINDS = OBS_BIT(OBS_APPLIED) | OBS_BIT(OBS_DISCARDED) |
                                     OBS_BIT(OBS_UPDATED) | OBS_BIT(OBS_SAVED) |
                                     OBS_BIT(OBS_SNAPSHOT);

static const uint64_t PRIMARY_KINDS =
    OBS_BIT(OBS_GAVE_UP) | OBS_BIT(OBS_ABORTED) | OBS_BIT(OBS_DIVERGED) | OBS_BIT(OBS_HOLDING) |
    OBS_BIT(OBS_ARRIVED) | OBS_BIT(OBS_TURNED_BACK) | OBS_BIT(OBS_OPENED) | OBS_BIT(OBS_TIMED_OUT) |
    OBS_BIT(OBS_PARKED) | OBS_BIT(OBS_ADMITTED) | OBS_BIT(OBS_JOINED) | OBS_BIT(OBS_LEFT) |
    OBS_BIT(OBS_EVICTED) | OBS_BIT(OBS_EXCUSED) | OBS_BIT(OBS_MISUSE) | OBS_BIT(OBS_CAUGHT_UP) |
    OBS_BIT(OBS_RECOVERING) | OBS_BIT(OBS_RECOVERED) | OBS_BIT(OBS_LOADED) | OBS_BIT(OBS_SPENT);

struct succession succession_make(const struct cluster *cluster, struct violations *violations)
{
    struct succession succession = {cluster, violations};
    if (cluster->managers == 0) return succession;
    succession.shards = NEW_ARRAY(struct shard_history, MAX(1, cluster->servers));
    succession.copies = NEW_ARRAY(struct copy_history, cluster_size(cluster));
    for (uint32_t s = 0; s < cluster->servers; s++)
        succession.shards[s] =
            (struct shard_history){.primary = s, .in_sync = (1U << cluster_copies(cluster)) - 1};
    return succession;
}

void succession_free(struct succession *succession)
{
    free(succession->shards);
    free(succession->copies);
}

static bool is_new(uint32_t *newest, uint32_t number)
{
    if (number <= *newest) return false;
    *newest = number;
    return true;
}

static bool take_over(struct succession *succession, struct shard_history *shard,
                      const struct observation *took_over)
{
    succession->copies[took_over->node] =
        (struct copy_history){.epoch = took_over->epoch, .version = took_over->step};
    if (!is_new(&shard->epoch, took_over->epoch)) return false;
    if (took_over->is_blank)
        shard->first_epoch = shard->epoch;
    else if (took_over->sequence < shard->record)
        violations_add(succession->violations, "update_lost", took_over->time_ns,
                       "%s took over with %u records, but %s had acted on %u",
                       node_label(succession->cluster, took_over->node).text, took_over->sequence,
                       node_label(succession->cluster, shard->primary).text, shard->record);
    shard->primary = took_over->node;
    shard->inherited = took_over->sequence;
    return true;
}

/* A replaced primary may finish what its successor has too. Anything more forks the shard. */
static void commit(struct succession *succession, struct shard_history *shard,
                   const struct observation *committed)
{
    if (committed->node != shard->primary && committed->sequence > shard->inherited)
        violations_add(succession->violations, "two_primaries", committed->time_ns,
                       "%s acted on record %u of its shard, which %s had taken over at record %u",
                       node_label(succession->cluster, committed->node).text, committed->sequence,
                       node_label(succession->cluster, shard->primary).text, shard->inherited);
    succession->copies[committed->node].is_repeating = !is_new(&shard->record, committed->sequence);
}

static bool admits_snapshot(struct shard_history *shard, const struct observation *snapshot)
{
    if (snapshot->reason == SNAPSHOT_PERIODIC) return is_new(&shard->snapshot, snapshot->step);
    if (snapshot->reason == SNAPSHOT_FIRST) return shard->version == snapshot->step;
    return is_new(&shard->last_snapshot, snapshot->step) ||
           (snapshot->step == shard->last_snapshot && snapshot->node == shard->primary);
}

static bool admits_effect(struct shard_history *shard, struct copy_history *copy,
                          const struct observation *observation)
{
    switch (observation->kind) {
    case OBS_APPLIED: return copy->version >= shard->version;
    case OBS_DISCARDED: return !copy->is_repeating;
    case OBS_SAVED: return is_new(&shard->checkpoint, observation->step);
    case OBS_SNAPSHOT: return admits_snapshot(shard, observation);
    default:
        copy->version = observation->step;
        copy->is_repeating = !is_new(&shard->version, observation->step);
        return !copy->is_repeating;
    }
}

static void roll_back(struct shard_history *shard, struct copy_history *copy,
                      const struct observation *loaded)
{
    shard->first_epoch = shard->epoch;
    shard->record = shard->last_snapshot = 0;
    shard->version = shard->snapshot = copy->version = loaded->version;
    shard->checkpoint = loaded->step;
}

/* Of a ring's trainers, the first to make an update speaks for all. */
static bool admits_in_ring(struct shard_history *ring, const struct observation *observation)
{
    if (observation->kind == OBS_UPDATED) return is_new(&ring->version, observation->step);
    if (observation->kind != OBS_SNAPSHOT) return true;
    ring->primary = observation->node;
    return admits_snapshot(ring, observation);
}

static void note_in_sync(struct succession *succession, const struct observation *change)
{
    struct shard_history *shard = &succession->shards[change->peer];
    for (uint32_t c = 0; c < cluster_copies(succession->cluster); c++)
        if ((change->copies & ~shard->in_sync) >> c & 1)
            succession->copies[cluster_copy(succession->cluster, change->peer, c)].is_blank = false;
    shard->in_sync = change->copies;
}

bool succession_admits(struct succession *succession, const struct observation *observation)
{
    if (succession->cluster->servers == 0) return admits_in_ring(succession->shards, observation);
    if (observation->kind == OBS_IN_SYNC) note_in_sync(succession, observation);
    const uint32_t number = cluster_shard(succession->cluster, observation->node);
    if (number == NO_NODE) return true;
    struct shard_history *shard = &succession->shards[number];
    struct copy_history *copy = &succession->copies[observation->node];
    const bool is_undone = copy->epoch < shard->first_epoch;
    copy->is_blank |= observation->kind == OBS_CRASHED && observation->incarnation > 0;
    if (observation->kind == OBS_TOOK_OVER) return take_over(succession, shard, observation);
    if (observation->kind == OBS_COMMITTED && !is_undone) commit(succession, shard, observation);
    if (observation_is(observation, EFFECT_KINDS))
        return !is_undone && admits_effect(shard, copy, observation);
    if (!observation_is(observation, PRIMARY_KINDS)) return true;
    if (observation->node != shard->primary || copy->epoch != shard->epoch) return false;
    if (observation->kind == OBS_LOADED) roll_back(shard, copy, observation);
    return true;
}

uint32_t succession_speaker(const struct succession *succession,
                            const struct observation *observation)
{
    const uint32_t shard = cluster_shard(succession->cluster, observation->node);
    if (shard == NO_NODE) return observation->node;
    const bool is_primary = succession_primary(succession, shard) == observation->node;
    return is_primary || observation_is(observation, EFFECT_KINDS) ? shard : NO_NODE;
}
