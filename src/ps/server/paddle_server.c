/* Paddle 2's server in sync mode. Each has a barrier of its own. It knows no steps: it keeps every
 * push that it is sent, and applies their mean whenever either barrier opens. */
#include "src/ps/server/coordinator.h"

struct reservoir {
    struct coordinator *coordinator;
    VECTOR(struct message) pushes; /* In the order of their trainers. */
};

static void observe_pushes(struct server *server, enum observation_kind kind)
{
    const struct reservoir *reservoir = server->strategy;
    for (size_t i = 0; i < reservoir->pushes.count && server_is_coordinator(server); i++) {
        const struct message *push = &reservoir->pushes.items[i];
        OBSERVE(server->node.host, (uint8_t)kind, .peer = push->from, .step = push->step,
                .serial = push->serial, .count = 1,
                .staleness = server->version - MIN(server->version, push->version));
    }
}

static void empty(struct reservoir *reservoir)
{
    while (reservoir->pushes.count > 0)
        payload_release(reservoir->pushes.items[--reservoir->pushes.count].payload);
}

static void pour(struct server *server)
{
    struct reservoir *reservoir = server->strategy;
    const size_t count = reservoir->pushes.count;
    if (count == 0) return;
    struct payload **gradients = NEW_UNSET(struct payload *, count);
    uint64_t who = 0;
    for (size_t i = 0; i < count; i++) {
        gradients[i] = reservoir->pushes.items[i].payload;
        who = (who + reservoir->pushes.items[i].from) * UINT64_C(0x9e3779b97f4a7c15);
    }
    observe_pushes(server, OBS_APPLIED);
    const bool finite = shard_descend_mean(server->shard, gradients, count);
    free(gradients);
    empty(reservoir);
    server_count_update(server, (uint32_t)count, who);
    if (!finite) server_diverged(server, 0);
}

static void finish_update(struct server *server)
{
    pour(server);
    if (server->state != SERVER_SERVING) return;
    server_begin_step(server);
    coordinator_updated(((struct reservoir *)server->strategy)->coordinator);
}

static void send_opened(struct server *server, struct payload *contributors)
{
    payload_release(contributors);
    const struct reservoir *reservoir = server->strategy;
    const uint64_t dense = layout_shard_bytes(&server->node.job->layout, server->index);
    uint64_t bytes = dense;
    for (size_t i = 0; i < reservoir->pushes.count; i++)
        bytes += MAX(dense, reservoir->pushes.items[i].wire_bytes) - dense;
    server_work(server, DURATION_UPDATE, bytes, finish_update);
}

static void push(struct server *server, uint32_t trainer, const struct message *request,
                 bool is_member)
{
    (void)trainer, (void)is_member;
    struct reservoir *reservoir = server->strategy;
    VECTOR_PUSH(reservoir->pushes, *request);
    payload_retain(request->payload);
    struct message *pushes = reservoir->pushes.items;
    for (size_t at = reservoir->pushes.count - 1; at > 0 && pushes[at - 1].from > request->from;
         at--) {
        pushes[at] = pushes[at - 1];
        pushes[at - 1] = *request;
    }
    host_reply(server->node.host, request, STATUS_OK);
}

static bool may_pull(struct server *server, uint32_t trainer, const struct message *pull,
                     bool *wait_has_limit)
{
    (void)server, (void)trainer, (void)pull;
    *wait_has_limit = false;
    return true;
}

static void arrive(struct server *server, uint32_t trainer, const struct message *request)
{
    coordinator_arrive(((struct reservoir *)server->strategy)->coordinator, trainer, request);
}

static void command(struct server *server, const struct message *request)
{
    host_reply(server->node.host, request, STATUS_FAILED);
}

static bool locate(struct server *server, uint32_t trainer, struct message *join_reply)
{
    (void)trainer;
    join_reply->step = join_reply->version = server->version;
    return true;
}

static void membership_changed(struct server *server, uint32_t trainer, bool was_member)
{
    (void)was_member;
    coordinator_membership_changed(((struct reservoir *)server->strategy)->coordinator, trainer);
}

static void wake(struct server *server)
{
    coordinator_wake(((struct reservoir *)server->strategy)->coordinator);
}

static void dump_state(struct server *server)
{
    observe_pushes(server, OBS_HOLDING);
    coordinator_dump_state(((struct reservoir *)server->strategy)->coordinator);
}

static void create(struct server *server)
{
    struct reservoir *reservoir = NEW(struct reservoir);
    server->strategy = reservoir;
    reservoir->coordinator = coordinator_create(server, send_opened, pour);
}

static void destroy(struct server *server)
{
    struct reservoir *reservoir = server->strategy;
    coordinator_destroy(reservoir->coordinator);
    empty(reservoir);
    free(reservoir->pushes.items);
    free(reservoir);
}

const struct server_mode paddle_sync_server = {
    .create = create,
    .destroy = destroy,
    .push = push,
    .may_pull = may_pull,
    .arrive = arrive,
    .command = command,
    .locate = locate,
    .membership_changed = membership_changed,
    .wake = wake,
    .dump_state = dump_state,
};
