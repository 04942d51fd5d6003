/* snapshot.h: how a node shows its parameters to whoever records the run. */
#pragma once

#include "src/ps/protocol/job.h"
#include "src/ps/table/shard.h"

void node_snapshot(struct node *node, struct shard *shard, uint32_t generation, uint32_t version,
                   enum snapshot_reason reason);
