/* routes.h: with replicas, which node serves each shard. Nodes address a shard by its server's
 * number, and their calls go to its primary. The manager tells everyone when that changes, once; a
 * node that may have missed it asks. */
#pragma once

#include "src/ps/protocol/job.h"

/* For a node that starts, or has had to send a request again. */
static inline void routes_ask(struct node *node, const struct rpc *rpc)
{
    const struct cluster *cluster = &node->job->cluster;
    if (cluster->standbys > 0)
        node->host->send(node->host, &(struct message){.from = node->id,
                                                       .to = cluster_node(cluster, ROLE_MANAGER, 0),
                                                       .kind = MESSAGE_ROUTES,
                                                       .version = rpc->routes_version});
}
