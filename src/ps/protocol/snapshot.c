#include "src/ps/protocol/snapshot.h"

void node_snapshot(struct node *node, struct shard *shard, uint32_t generation, uint32_t version,
                   enum snapshot_reason reason)
{
    const uint32_t every = node->job->snapshot_every;
    if (reason == SNAPSHOT_PERIODIC && (every == 0 || version % every != 0)) return;
    if (reason != SNAPSHOT_PERIODIC) shard_mark_all_changed(shard);
    OBSERVE(node->host, OBS_SNAPSHOT, .step = version, .generation = generation,
            .reason = (uint8_t)reason,
            .payload = node->job->model->type ? shard_export(shard) : NULL);
}
