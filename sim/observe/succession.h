/* succession.h: in a job with a manager, which node speaks for each shard.
 *
 * A new primary repeats the last records of the old one, which may itself go on for a while without
 * knowing that it has been replaced; and every trainer of an elastic ring makes every update. This
 * lets each thing through once, and checks that no shard has two primaries or loses a record. */
#pragma once

#include "sim/observe/violations.h"
#include "src/node/cluster.h"
#include "src/node/observation.h"

struct shard_history {
    uint32_t primary;
    uint32_t epoch;
    uint32_t first_epoch; /* What primaries before it still do, a rollback has undone. */
    uint32_t inherited;   /* The last record that the primary had as it took over. */
    uint32_t in_sync;     /* A bit per copy that the shard cannot go on without. */
    /* The newest of each that has been let through. */
    uint32_t record, version, snapshot, checkpoint, last_snapshot;
};

struct copy_history {
    uint32_t epoch;
    uint32_t version;
    bool is_repeating;
    bool is_blank; /* It has crashed since it was last in sync or took over. */
};

struct succession {
    const struct cluster *cluster;
    struct violations *violations;
    struct shard_history *shards; /* NULL without a manager. */
    struct copy_history *copies;  /* Per node. */
};

struct succession succession_make(const struct cluster *cluster, struct violations *violations);
void succession_free(struct succession *succession);

/* False for what is a repeat, or no longer the node's to say. It needs a manager. */
bool succession_admits(struct succession *succession, const struct observation *observation);

/* The node that serves in place of a server; any other node itself. */
static inline uint32_t succession_primary(const struct succession *succession, uint32_t node)
{
    const bool has_copies = succession->shards && node < succession->cluster->servers;
    return has_copies ? succession->shards[node].primary : node;
}

/* Whether the node's shard stands still while it is down. */
static inline bool succession_needs(const struct succession *succession, uint32_t node)
{
    const struct cluster *cluster = succession->cluster;
    const uint32_t shard = cluster_shard(cluster, node);
    if (shard == NO_NODE) return false;
    return !succession->shards ||
           succession->shards[shard].in_sync >> cluster_copy_number(cluster, node) & 1;
}

/* Whether it is needed, and a crash has taken its copy, even if it has restarted since. */
static inline bool succession_misses(const struct succession *succession, uint32_t node)
{
    return succession->copies && succession->copies[node].is_blank &&
           succession_needs(succession, node);
}

/* Whether the shard has no other copy that could take over. */
static inline bool succession_has_only(const struct succession *succession, uint32_t node)
{
    const struct cluster *cluster = succession->cluster;
    return !succession->shards || succession->shards[cluster_shard(cluster, node)].in_sync ==
                                      1U << cluster_copy_number(cluster, node);
}

/* The server that an admitted observation is on behalf of; NO_NODE if it is a standby's own affair.
 * For any other role, its own node. */
uint32_t succession_speaker(const struct succession *succession,
                            const struct observation *observation);
