#include "src/node/node.h"

#include "src/ps/heter/heter.h"
#include "src/ps/server/server.h"
#include "src/ps/table/shard.h"
#include "src/ps/trainer/trainer.h"

struct node *node_create(struct node identity)
{
    switch (cluster_role(&identity.job->cluster, identity.id)) {
    case ROLE_SERVER: return server_create(identity);
    case ROLE_TRAINER: return trainer_create(identity);
    default: return heter_create(identity);
    }
}

void node_snapshot(struct node *node, struct shard *shard, uint32_t generation, uint32_t version,
                   enum snapshot_reason reason)
{
    const uint32_t every = node->job->snapshot_every;
    if (reason == SNAPSHOT_PERIODIC && (every == 0 || version % every != 0)) return;
    if (reason != SNAPSHOT_PERIODIC) shard_mark_all_changed(shard);
    OBSERVE(node->host, OBS_SNAPSHOT, .step = version, .count = generation,
            .detail = (uint8_t)reason,
            .payload = node->job->model->type ? shard_export(shard) : NULL);
}
