/* snapshots.h: puts the shards' snapshots together, and keeps the parameters that the run ends
 * with. Snapshot k holds each shard after its own k-th update. */
#pragma once

#include "sim/observe/listener.h"
#include "src/ps/protocol/job.h"

/* A snapshot that some shards have yet to reach. */
struct partial_snapshot {
    uint32_t generation;
    uint32_t update;
    bool is_first; /* Of its generation. After a rollback, shards' versions need not agree. */
    uint32_t missing;
    struct payload **parts;
};

struct snapshots {
    const struct job *job;
    struct listener *listeners;
    bool wants_loss;
    const struct layout *layout;
    VECTOR(struct partial_snapshot) partial;
    struct payload **last_parts; /* Per shard: its newest that holds all rows. */
    uint32_t last_update;
    uint32_t last_generation;

    uint64_t count;
    struct snapshot latest;
    struct payload *parameters; /* The latest snapshot's; after snapshots_finish, the final ones. */
    double first_loss;
    double best_loss;
    double last_change; /* The largest move of a parameter between the last two. */
};

struct snapshots snapshots_make(const struct job *job, struct listener *listeners, bool wants_loss);
void snapshots_free(struct snapshots *snapshots);
/* Takes over the observation's payload. */
void snapshots_observe(struct snapshots *snapshots, const struct observation *observation);
/* `time_ns` is that of the last update. */
void snapshots_finish(struct snapshots *snapshots, int64_t time_ns);
