/* What every mode does alike with a trainer's request: telling new from repeated, membership,
 * and pulls. */
#include "src/base/fatal.h"
#include "src/ps/server/replica.h"

/* A request is new, a copy of the newest one, or older than that. */
enum novelty { REQUEST_NEW, REQUEST_REPEATED, REQUEST_SUPERSEDED };

void server_unpark(struct server *server, struct peer *peer)
{
    if (!peer->is_parked) return;
    peer->is_parked = false;
    ASSERT(server->parked_pulls > 0 || peer->latest.kind != MESSAGE_PULL);
    server->parked_pulls -= peer->latest.kind == MESSAGE_PULL;
    payload_replace(&peer->latest.payload, NULL);
}

bool server_park(struct server *server, struct peer *peer, const struct message *request)
{
    if (request->sequence < peer->latest.sequence) return false;
    server_unpark(server, peer);
    peer->latest = *request;
    payload_retain(peer->latest.payload);
    peer->is_parked = true;
    server->parked_pulls += request->kind == MESSAGE_PULL;
    return true;
}

static void answer_pull(struct server *server, const struct message *pull, enum status status)
{
    const bool with_dense = pull->scope != PULL_ROWS_ONLY;
    struct message reply = message_reply(pull, status);
    reply.version = server->version;
    struct payload *changed =
        pull->scope == PULL_CHANGED ? row_log_since(&server->changed_rows, pull->version) : NULL;
    reply.payload = shard_read(server->shard, changed ? changed : pull->payload, with_dense);
    payload_release(changed);
    const struct layout *layout = &server->node.job->layout;
    reply.wire_bytes =
        sparse_traffic_bytes(layout->pretend_rows, pull->pretend_rows) +
        (with_dense ? layout_wire_bytes(layout, reply.payload, server->index, ALL_VARIABLES)
                    : layout_sparse_bytes(reply.payload));
    server->node.host->send(server->node.host, &reply);
    payload_release(reply.payload);
}

OUT_OF_LINE static void pull(struct server *server, uint32_t trainer, const struct message *request)
{
    struct peer *peer = &server->peers[trainer];
    bool wait_has_limit = false;
    if (server->mode->may_pull(server, trainer, request, &wait_has_limit)) {
        if (request->sequence >= peer->latest.sequence) {
            server_unpark(server, peer);
            peer->latest.sequence = request->sequence;
        }
        answer_pull(server, request, STATUS_OK);
        return;
    }
    wait_has_limit |= server->replica && server->replica->log.count > 0;
    if (server_park(server, peer, request) && request->is_repeat && wait_has_limit)
        host_reply(server->node.host, request, STATUS_STILL_WAITING);
}

void server_serve_parked_pulls(struct server *server)
{
    for (uint32_t t = 0; t < server->node.job->cluster.trainers && server->parked_pulls > 0; t++) {
        struct peer *peer = &server->peers[t];
        bool wait_has_limit = false;
        if (!peer->is_parked || peer->latest.kind != MESSAGE_PULL ||
            !server->mode->may_pull(server, t, &peer->latest, &wait_has_limit))
            continue;
        answer_pull(server, &peer->latest, STATUS_LATE);
        server_unpark(server, peer);
    }
}

/* It holds at once. A standby that misses it only waits for the trainer, or has it join again. */
static void set_member(struct server *server, uint32_t trainer, bool is_member)
{
    server->peers[trainer].is_member = is_member;
    if (server->replica)
        replica_append(server, &(struct message){.kind = MESSAGE_JOIN,
                                                 .from = server_trainer_node(server, trainer),
                                                 .step = server->progress[trainer],
                                                 .status = is_member ? STATUS_OK : STATUS_REJOIN});
}

/* A record's status says whether its trainer was a member. */
void server_act(struct server *server, const struct message *record)
{
    const uint32_t trainer = record->from - server->node.job->cluster.servers;
    const bool is_member = record->status == STATUS_OK;
    if (record->kind == MESSAGE_COMMAND) {
        server->mode->command(server, record);
    } else if (record->kind == MESSAGE_PUSH) {
        server->mode->push(server, trainer, record, is_member);
        server_serve_parked_join(server, trainer);
    } else if (record->kind == MESSAGE_COMPLETE) {
        host_reply(server->node.host, record, STATUS_OK);
    } else if (server_decides(server)) {
        server_serve_parked_join(server, trainer);
    } else {
        server->peers[trainer].is_member = is_member;
        server->progress[trainer] = MAX(server->progress[trainer], record->step);
    }
}

OUT_OF_LINE static void log_push(struct server *server, struct message push, bool is_member)
{
    push.status = is_member ? STATUS_OK : STATUS_REJOIN;
    replica_append(server, &push);
}

void server_evict(struct server *server, uint32_t trainer, enum wait_point missed_at)
{
    struct peer *peer = &server->peers[trainer];
    if (!peer->is_member) return;
    set_member(server, trainer, false);
    OBSERVE(server->node.host, OBS_EVICTED, .peer = server_trainer_node(server, trainer),
            .point = (uint8_t)missed_at);
    if (peer->is_parked) host_reply(server->node.host, &peer->latest, STATUS_REJOIN);
    server_unpark(server, peer);
}

static bool answer_join(struct server *server, uint32_t trainer, const struct message *join)
{
    /* Until a standby has taken the join, this may be a replaced primary that knows old steps. */
    if (server->replica && replica_holds_record_of(server, trainer)) return false;
    struct message reply = message_reply(join, STATUS_OK);
    reply.generation = server->generation;
    if (!server->mode->locate(server, trainer, &reply)) return false;
    server->node.host->send(server->node.host, &reply);
    return true;
}

void server_serve_parked_join(struct server *server, uint32_t trainer)
{
    struct peer *peer = &server->peers[trainer];
    if (peer->is_parked && peer->latest.kind == MESSAGE_JOIN &&
        answer_join(server, trainer, &peer->latest))
        server_unpark(server, peer);
}

/* Where steps are the job's, a newcomer has none to make up, and would hold all at ssp's bound. */
static void start_with_slowest(struct server *server, uint32_t trainer)
{
    uint32_t slowest = UINT32_MAX;
    for (uint32_t t = 0; t < server->node.job->cluster.trainers; t++)
        if (server->peers[t].is_member) slowest = MIN(slowest, server->progress[t]);
    if (slowest < UINT32_MAX) server->progress[trainer] = MAX(server->progress[trainer], slowest);
}

OUT_OF_LINE static void join(struct server *server, uint32_t trainer, const struct message *request,
                             enum novelty novelty)
{
    struct peer *peer = &server->peers[trainer];
    const bool was_member = peer->is_member;
    if (novelty == REQUEST_NEW) {
        const struct job *job = server->node.job;
        if (!was_member && job->total_steps > 0 && job_has_bound(job))
            start_with_slowest(server, trainer);
        peer->joined_sequence = request->sequence;
        set_member(server, trainer, true);
        server_unpark(server, peer);
        OBSERVE(server->node.host, OBS_JOINED, .peer = request->from,
                .step = server->progress[trainer]);
    }
    if (!answer_join(server, trainer, request) && server_park(server, peer, request) &&
        request->is_repeat)
        host_reply(server->node.host, request, STATUS_STILL_WAITING);
    if (novelty == REQUEST_NEW) server->mode->membership_changed(server, trainer, was_member);
}

OUT_OF_LINE static void complete(struct server *server, uint32_t trainer,
                                 const struct message *request)
{
    struct peer *peer = &server->peers[trainer];
    const bool leaves = peer->is_member && !job_awaits_finished(server->node.job);
    if (leaves) set_member(server, trainer, false);
    /* The trainer will not say it again, so the standbys must know before it hears the answer. */
    if (server->replica)
        replica_append(server, request);
    else
        host_reply(server->node.host, request, STATUS_OK);
    if (!leaves) return;
    server_unpark(server, peer);
    OBSERVE(server->node.host, OBS_LEFT, .peer = request->from);
    server->mode->membership_changed(server, trainer, true);
}

/* False for a request from a life that the trainer has left behind. */
static bool is_current(struct server *server, struct peer *peer, const struct message *request)
{
    if (request->incarnation > peer->incarnation) {
        server_unpark(server, peer);
        *peer = (struct peer){.incarnation = request->incarnation, .is_member = peer->is_member};
    }
    return request->incarnation == peer->incarnation && request->sequence >= peer->joined_sequence;
}

/* Pulls change nothing, and pushes of single variables run side by side, so neither supersedes. */
static enum novelty novelty_of(struct peer *peer, const struct message *request)
{
    if (request->sequence < peer->sequence) return REQUEST_SUPERSEDED;
    if (request->sequence == peer->sequence) return REQUEST_REPEATED;
    const bool runs_alone = request->kind == MESSAGE_PUSH ? request->variable == ALL_VARIABLES
                                                          : request->kind != MESSAGE_PULL;
    if (runs_alone) peer->sequence = request->sequence;
    return REQUEST_NEW;
}

static void serve_current(struct server *server, uint32_t trainer, const struct message *request)
{
    struct peer *peer = &server->peers[trainer];
    const enum novelty novelty = novelty_of(peer, request);
    const bool is_barrier = message_is_barrier(request->kind);
    /* A barrier is shown every copy: ignoring old ones is part of what is under test. */
    const bool acts_again = server->node.job->runtime == RUNTIME_PADDLE2 &&
                            PS_PROTOCOL.messages[request->kind].carries_values;
    if (novelty == REQUEST_SUPERSEDED && !is_barrier && !acts_again) return;
    if (request->kind == MESSAGE_JOIN)
        join(server, trainer, request, novelty);
    else if (request->kind == MESSAGE_COMPLETE)
        complete(server, trainer, request);
    else if (request->kind == MESSAGE_PUSH && server->replica)
        log_push(server, *request, peer->is_member);
    else if (request->kind == MESSAGE_PUSH)
        server->mode->push(server, trainer, request, peer->is_member);
    else if (!peer->is_member)
        host_reply(server->node.host, request, STATUS_REJOIN);
    else if (request->kind == MESSAGE_PULL)
        pull(server, trainer, request);
    else if (is_barrier && server->mode->arrive)
        server->mode->arrive(server, trainer, request);
    else
        host_reply(server->node.host, request, STATUS_FAILED);
}

void server_serve(struct server *server, const struct message *request)
{
    struct host *host = server->node.host;
    const uint32_t trainer = request->from - server->node.job->cluster.servers;
    struct peer *peer = &server->peers[trainer];
    if (request->kind == MESSAGE_HEARTBEAT) {
        peer->heard_ns = host->now_ns;
    } else if (server->state != SERVER_SERVING) {
        /* Only server:0 can promise that a rollback will end. */
        const bool defers = server->state == SERVER_RECOVERING && !server_is_coordinator(server);
        host_reply(host, request, defers ? STATUS_REJOIN : STATUS_STILL_WAITING);
    } else if (request->generation != server->generation && request->kind != MESSAGE_JOIN) {
        host_reply(host, request, STATUS_REJOIN);
    } else if (is_current(server, peer, request)) {
        peer->heard_ns = host->now_ns;
        serve_current(server, trainer, request);
    }
}
