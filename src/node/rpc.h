/* rpc.h: a node's outstanding requests, each resent at its deadline until its attempts run out. */
#pragma once

#include "src/node/node.h"

struct rpc_policy {
    int64_t deadline_ns; /* Per attempt. */
    uint32_t retries;
    uint32_t reconnects; /* How often it is sent again at once, because its connection broke. */
};

/* Called once per call, with the reply or an unanswered status. It may start or cancel calls. */
typedef void reply_handler(void *context, const struct message *reply);

struct call {
    struct message request;
    int64_t deadline_ns;
    const struct rpc_policy *policy;
    reply_handler *handler; /* NULL once the call has ended. */
    void *context;
    uint32_t resends; /* Since the receiver was last heard from. */
    uint32_t resets;
};

/* All zeros is ready for use. */
struct rpc {
    struct call *calls; /* Ascending by sequence number, with ended ones among them. */
    uint32_t count;
    uint32_t capacity;
    uint32_t open_count;
    uint32_t first_open; /* No call before it is. */
    uint32_t sequence;
    /* Who serves in place of each of the first nodes, as rpc_route has it. NULL if they all do
     * themselves. A handler is told that the node that was called has answered. */
    struct payload *routes;
    uint32_t routes_version;
};

/* A node that serves anew, in a later `epoch`, has forgotten the calls to it. */
static inline uint64_t rpc_route(uint32_t node, uint32_t epoch)
{
    return (uint64_t)epoch << 32 | node;
}

static inline uint64_t rpc_route_to(const struct payload *routes, uint32_t node)
{
    return routes && node < routes->shape.ids ? payload_ids(routes)[node] : rpc_route(node, 0);
}

/* Fills in the sender, and takes over the caller's reference to the payload. */
void rpc_call(struct rpc *rpc, struct node *node, const struct message *request,
              const struct rpc_policy *policy, reply_handler *handler, void *context);
void rpc_receive(struct rpc *rpc, struct node *node, const struct message *reply);
/* True if it has sent a request again. */
bool rpc_wake(struct rpc *rpc, struct node *node);
/* Unless it has newer routes, takes these, and makes the calls whose route has changed afresh. */
void rpc_reroute(struct rpc *rpc, struct node *node, struct payload *routes, uint32_t version);

/* The oldest request still open with this context, or NULL. */
const struct message *rpc_oldest(const struct rpc *rpc, const void *context);

/* These end a call, if it is open, or all of them, without calling a handler. */
void rpc_cancel(struct rpc *rpc, uint32_t sequence);
void rpc_cancel_all(struct rpc *rpc);
void rpc_free(struct rpc *rpc);
