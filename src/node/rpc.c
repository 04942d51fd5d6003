#include "src/node/rpc.h"

#include "src/base/duration.h"
#include "src/base/memory.h"

OUT_OF_LINE static void send_by_route(const struct rpc *rpc, struct message request,
                                      struct host *host)
{
    if (!request.is_direct) request.to = (uint32_t)rpc_route_to(rpc->routes, request.to);
    host->send(host, &request);
}

static void transmit(const struct rpc *rpc, struct call *call, struct host *host)
{
    if (rpc->routes)
        send_by_route(rpc, call->request, host);
    else
        host->send(host, &call->request);
    call->deadline_ns = time_add(host->now_ns, call->policy->deadline_ns);
    host->wake_by(host, call->deadline_ns);
}

OUT_OF_LINE static void make_room(struct rpc *rpc)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < rpc->count; i++)
        if (rpc->calls[i].handler) rpc->calls[kept++] = rpc->calls[i];
    rpc->count = kept;
    rpc->first_open = 0;
    if (2 * kept < rpc->capacity) return;
    rpc->capacity = MAX(1, 2 * rpc->capacity);
    rpc->calls = memory_resize(rpc->calls, rpc->capacity, sizeof *rpc->calls);
}

void rpc_call(struct rpc *rpc, struct node *node, const struct message *request,
              const struct rpc_policy *policy, reply_handler *handler, void *context)
{
    if (rpc->count == rpc->capacity) make_room(rpc);
    struct call *call = &rpc->calls[rpc->count++];
    rpc->open_count++;
    call->request = *request;
    call->request.from = node->id;
    call->request.incarnation = node->incarnation;
    call->request.sequence = ++rpc->sequence;
    call->policy = policy;
    call->handler = handler;
    call->context = context;
    call->resends = call->resets = 0;
    transmit(rpc, call, node->host);
}

/* The first call whose sequence number is at least `sequence`, or NULL. */
static struct call *find_from(const struct rpc *rpc, uint32_t sequence)
{
    uint32_t low = 0;
    for (uint32_t high = rpc->count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (rpc->calls[middle].request.sequence < sequence)
            low = middle + 1;
        else
            high = middle;
    }
    return low < rpc->count ? &rpc->calls[low] : NULL;
}

static void close_call(struct rpc *rpc, struct call *call)
{
    call->handler = NULL;
    payload_release(call->request.payload);
    if (--rpc->open_count == 0) rpc->count = rpc->first_open = 0;
    while (rpc->open_count > 0 && !rpc->calls[rpc->first_open].handler) rpc->first_open++;
}

static void finish(struct rpc *rpc, struct call *call, const struct message *reply)
{
    reply_handler *handler = call->handler;
    close_call(rpc, call);
    handler(call->context, reply);
}

OUT_OF_LINE static void finish_for_another(struct rpc *rpc, struct call *call, struct message reply)
{
    reply.from = call->request.to;
    finish(rpc, call, &reply);
}

void rpc_receive(struct rpc *rpc, struct node *node, const struct message *reply)
{
    if (reply->incarnation != node->incarnation) return;
    struct call *call = rpc->count == 1 ? rpc->calls : find_from(rpc, reply->sequence);
    if (!call || call->request.sequence != reply->sequence || !call->handler) return;
    if (reply->status == STATUS_STILL_WAITING)
        call->resends = 0;
    else if (reply->status == STATUS_RESET && call->resets++ < call->policy->reconnects)
        transmit(rpc, call, node->host);
    else if (reply->from != call->request.to)
        finish_for_another(rpc, call, *reply);
    else
        finish(rpc, call, reply);
}

bool rpc_wake(struct rpc *rpc, struct node *node)
{
    struct host *host = node->host;
    const uint32_t newest = rpc->sequence;
    bool has_resent = false;
    /* By number, not by place: a handler may move the calls. */
    for (uint32_t sequence = 1; sequence <= newest; sequence++) {
        struct call *call = find_from(rpc, sequence);
        if (!call || call->request.sequence > newest) break;
        sequence = call->request.sequence;
        if (!call->handler) continue;
        if (call->deadline_ns > host->now_ns) {
            host->wake_by(host, call->deadline_ns);
        } else if (call->resends < call->policy->retries) {
            call->resends++;
            call->request.is_repeat = has_resent = true;
            transmit(rpc, call, host);
        } else {
            const struct message failure = message_reply(&call->request, STATUS_TIMED_OUT);
            finish(rpc, call, &failure);
        }
    }
    return has_resent;
}

void rpc_reroute(struct rpc *rpc, struct node *node, struct payload *routes, uint32_t version)
{
    if (version <= rpc->routes_version) return;
    struct payload *before = rpc->routes;
    rpc->routes = payload_retain(routes);
    rpc->routes_version = version;
    for (uint32_t i = rpc->first_open; i < rpc->count; i++) {
        struct call *call = &rpc->calls[i];
        const uint32_t to = call->request.to;
        if (!call->handler || call->request.is_direct ||
            rpc_route_to(before, to) == rpc_route_to(routes, to))
            continue;
        call->resends = call->resets = 0;
        transmit(rpc, call, node->host);
    }
    payload_release(before);
}

const struct message *rpc_oldest(const struct rpc *rpc, const void *context)
{
    for (uint32_t i = rpc->first_open; i < rpc->count; i++)
        if (rpc->calls[i].handler && rpc->calls[i].context == context)
            return &rpc->calls[i].request;
    return NULL;
}

void rpc_cancel(struct rpc *rpc, uint32_t sequence)
{
    struct call *call = find_from(rpc, sequence);
    if (call && call->request.sequence == sequence && call->handler) close_call(rpc, call);
}

void rpc_cancel_all(struct rpc *rpc)
{
    for (uint32_t i = 0; i < rpc->count; i++)
        if (rpc->calls[i].handler) payload_release(rpc->calls[i].request.payload);
    rpc->count = rpc->open_count = rpc->first_open = 0;
}

void rpc_free(struct rpc *rpc)
{
    rpc_cancel_all(rpc);
    payload_release(rpc->routes);
    free(rpc->calls);
}
