/* failover_manager.h: the manager of a job with replicas. It listens for each copy's heartbeats,
 * makes another copy the primary when that is lost, and tells all nodes where the shards are. */
#pragma once

#include "src/node/node.h"

struct node *failover_manager_create(struct node identity);
