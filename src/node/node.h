/* node.h: a server, trainer or heter, as its host sees it: a state machine that takes events. */
#pragma once

#include "src/node/host.h"
#include "src/ps/protocol/job.h"

struct node;

struct node_type {
    void (*start)(struct node *node);
    void (*receive)(struct node *node, const struct message *message);
    /* May come early, or for a deadline that no longer stands. */
    void (*wake)(struct node *node);
    void (*work_done)(struct node *node, uint32_t token, struct task *task);
    /* Ends a trainer early. */
    void (*leave)(struct node *node);
    /* Observes the parameters and gradients it holds, as the run ends or before it crashes. */
    void (*dump_state)(struct node *node);
    void (*destroy)(struct node *node);
};

struct node {
    const struct node_type *type;
    struct host *host;
    const struct job *job;
    uint32_t id;
    uint32_t incarnation; /* How many times it has restarted. */
};

/* Makes the node that `identity` describes, all but its type. It does nothing until `start`. */
struct node *node_create(struct node identity);

/* Shows a shard to whoever records the run. */
struct shard;
void node_snapshot(struct node *node, struct shard *shard, uint32_t generation, uint32_t version,
                   enum snapshot_reason reason);
