/* node.h: a node as its host sees it: a state machine that takes events. */
#pragma once

#include "src/node/host.h"

struct job;
struct node;

struct node_type {
    void (*start)(struct node *node);
    void (*receive)(struct node *node, const struct message *message);
    /* May come early, or for a deadline that no longer stands. */
    void (*wake)(struct node *node);
    void (*work_done)(struct node *node, uint32_t token, struct task *task);
    /* Ends its work early. Only for nodes that a `leave` fault may name. */
    void (*leave)(struct node *node);
    /* Optional. Observes the parameters and gradients it holds, as the run ends or before it
     * crashes. */
    void (*dump_state)(struct node *node);
    void (*destroy)(struct node *node);
    /* Optional. What its system still does for it as it crashes, such as closing connections. */
    void (*crash)(struct node *node);
};

struct node {
    const struct node_type *type;
    struct host *host;
    const struct job *job; /* What the workload tells its nodes. The host never reads it. */
    uint32_t id;
    uint32_t incarnation; /* How many times it has restarted. */
};
