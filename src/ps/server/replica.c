#include "src/ps/server/replica.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/ps/server/recovery.h"

enum { BEATS_PER_SILENCE = 4, IDLE_SILENCES = 256 };

/* An idle copy beats ever more rarely, or a job that waits for hours would cost millions of beats.
 */
static int64_t allowed_silence(const struct server *server)
{
    const int64_t idle_ns = server->node.host->now_ns - server->replica->active_ns;
    return MAX(server->node.job->manager.silence_ns, idle_ns / IDLE_SILENCES);
}

static uint32_t copy_count(const struct server *server)
{
    return server->node.job->replicas + 1;
}

static bool has_taken_over(const struct server *server)
{
    return server->replica->role == REPLICA_PRIMARY && server->state != SERVER_STANDING_BY;
}

static void report(struct server *server, bool has_crashed)
{
    struct replica *replica = server->replica;
    struct copy_report report;
    memset(&report, 0, sizeof report);
    report.grace_ns = has_crashed ? server->node.job->manager.failover_ns : allowed_silence(server);
    report.view = replica->view.number;
    report.has_shard = server->shard != NULL;
    report.has_crashed = has_crashed;
    if (replica->role == REPLICA_PRIMARY) {
        report.epoch = replica->epoch;
        report.proposal = replica->proposal;
        report.proposed = replica->proposed;
        report.is_ready = has_taken_over(server) && server->state != SERVER_CATCHING_UP;
    }
    replica->has_news = false;
    send_struct(&server->node,
                (struct message){.kind = MESSAGE_HEARTBEAT,
                                 .to = cluster_node(&server->node.job->cluster, ROLE_MANAGER, 0),
                                 .sequence = ++replica->beats},
                &report, sizeof report);
}

/* ---- Who is in sync ---- */

void replica_propose(struct replica *replica, copy_set copies)
{
    if (copies == replica->proposed) return;
    replica->proposal++;
    replica->proposed = copies;
    replica->may_be_in_sync |= copies;
    replica->has_news = true;
}

void replica_drop(struct follower *follower)
{
    struct replica *replica = follower->server->replica;
    follower->stage = FOLLOWER_OUT;
    rpc_cancel(&follower->server->rpc, follower->call);
    follower->call = 0;
    replica_propose(replica,
                    replica->proposed & ~copy_bit((uint32_t)(follower - replica->followers)));
}

static void review_followers(struct server *server)
{
    struct replica *replica = server->replica;
    const struct view *view = &replica->view;
    if (view->proposal == replica->proposal) replica->may_be_in_sync = replica->proposed;
    for (uint32_t c = 0; c < copy_count(server); c++) {
        struct follower *follower = &replica->followers[c];
        const bool is_alive = view->alive & copy_bit(c);
        if (follower->stage != FOLLOWER_OUT &&
            (!is_alive || view->incarnations[c] != follower->incarnation))
            replica_drop(follower);
        if (follower->stage != FOLLOWER_OUT || !is_alive || replica->may_be_in_sync & copy_bit(c) ||
            server->state != SERVER_SERVING || replica->held.count > 0)
            continue;
        follower->incarnation = view->incarnations[c];
        replica_begin_copy(follower);
    }
}

static bool is_alone(const struct replica *replica)
{
    return replica->may_be_in_sync == copy_bit(replica->copy);
}

static void hold_until_alone(struct server *server, const struct message *message)
{
    for (uint32_t c = 0; c < copy_count(server); c++)
        if (c != server->replica->copy) replica_drop(&server->replica->followers[c]);
    fifo_push(&server->replica->held, message);
}

/* ---- Changes of role ---- */

static void become_primary(struct server *server)
{
    struct replica *replica = server->replica;
    const struct view *view = &replica->view;
    replica->role = REPLICA_PRIMARY;
    replica->proposal = 0;
    replica->proposed = replica->may_be_in_sync = view->in_sync;
    for (uint32_t c = 0; c < copy_count(server); c++) {
        const bool follows = c != replica->copy && view->in_sync & copy_bit(c);
        replica->followers[c] =
            (struct follower){server, follows ? FOLLOWER_FOLLOWING : FOLLOWER_OUT,
                              view->incarnations[c], replica->acted};
    }
}

static void observe_takeover(struct server *server)
{
    struct replica *replica = server->replica;
    OBSERVE(server->node.host, OBS_TOOK_OVER, .epoch = replica->epoch, .step = server->version,
            .sequence = replica_last_record(replica), .is_blank = !server->shard);
    replica->has_news = true;
}

static void take_over(struct server *server)
{
    become_primary(server);
    if (server->shard) {
        observe_takeover(server);
        server->state = SERVER_CATCHING_UP;
    } else {
        hold_until_alone(server, &(struct message){.kind = MESSAGE_VIEW});
    }
}

/* Its log may hold records that the new primary's lacks, so it has to be copied to afresh. */
static void step_down(struct server *server)
{
    struct replica *replica = server->replica;
    if (server->shard)
        node_snapshot(&server->node, server->shard, server->shard_generation, server->version,
                      SNAPSHOT_LAST);
    OBSERVE(server->node.host, OBS_STEPPED_DOWN);
    server_stop_serving(server, SERVER_STANDING_BY);
    shard_destroy(server->shard);
    server->shard = NULL;
    fifo_free(&replica->held);
    replica->held = fifo_make(sizeof(struct message), SIZE_MAX);
    replica->role = REPLICA_BLANK;
    replica->has_news = true;
}

static void enter_epoch(struct server *server, uint32_t epoch)
{
    struct replica *replica = server->replica;
    if (epoch <= replica->epoch) return;
    if (replica->role == REPLICA_PRIMARY) step_down(server);
    replica->epoch = epoch;
    replica->newest_call = 0;
}

static void take_view(struct server *server, const struct message *message)
{
    struct replica *replica = server->replica;
    struct view view;
    memcpy(&view, payload_text(message->payload), sizeof view);
    if (view.number <= replica->view.number) return;
    replica->view = view;
    enter_epoch(server, view.epoch);
    const bool is_appointed = view.epoch == replica->epoch && view.primary == replica->copy &&
                              view.appointed == server->node.incarnation;
    if (is_appointed && replica->role != REPLICA_PRIMARY) take_over(server);
    if (replica->role == REPLICA_PRIMARY) review_followers(server);
}

static bool follow(struct server *server, const struct message *request)
{
    struct replica *replica = server->replica;
    if (request->version < replica->epoch) return false;
    enter_epoch(server, request->version);
    ASSERT(replica->role != REPLICA_PRIMARY);
    if (request->sequence <= replica->newest_call) return true;
    const bool is_state = request->operation == REPLICATE_STATE;
    if (is_state && request->table != server->node.incarnation) return false;
    if (is_state) replica_take_state(server, request->payload);
    if (request->operation == REPLICATE_RECORDS && !replica_take_records(server, request->payload))
        return false;
    replica->newest_call = request->sequence;
    return true;
}

/* ---- The server's events ---- */

bool replica_receive(struct server *server, const struct message *message)
{
    struct replica *replica = server->replica;
    if (message->is_reply) return false;
    if (message->kind == MESSAGE_ROUTES)
        rpc_reroute(&server->rpc, &server->node, message->payload, message->version);
    else if (message->kind == MESSAGE_VIEW)
        take_view(server, message);
    else if (message->kind == MESSAGE_REPLICATE)
        host_reply(server->node.host, message, follow(server, message) ? STATUS_OK : STATUS_FAILED);
    else if (!has_taken_over(server))
        return true; /* The sender's deadline runs, and it asks where the shard is. */
    else if (server_is_trainer(server, message->from) || !recovery_concerns(message))
        return false;
    else if (recovery_would_begin(server, message) && server->state != SERVER_HALTED)
        hold_until_alone(server, message);
    else
        return server->state == SERVER_CATCHING_UP || replica->held.count > 0;
    return true;
}

static bool release_held(struct server *server)
{
    struct message message;
    if (!is_alone(server->replica) || !fifo_pop(&server->replica->held, &message)) return false;
    server->replica->has_news = true;
    if (message.kind != MESSAGE_VIEW) {
        recovery_receive(server, &message);
        return true;
    }
    observe_takeover(server);
    recovery_after_restart(server);
    return true;
}

static bool finish_catching_up(struct server *server)
{
    if (server->state != SERVER_CATCHING_UP || server->replica->log.count > 0) return false;
    OBSERVE(server->node.host, OBS_CAUGHT_UP, .step = server->version);
    server->replica->has_news = true;
    server->state = SERVER_SERVING;
    server_lead(server);
    recovery_repeat_recall(server);
    return true;
}

bool replica_advance(struct server *server)
{
    struct replica *replica = server->replica;
    const bool leads = replica->role == REPLICA_PRIMARY && server->state != SERVER_HALTED;
    if (leads && release_held(server)) return true;
    if (leads && !server->after_work) {
        for (uint32_t c = 0; c < copy_count(server); c++)
            if (replica->followers[c].stage == FOLLOWER_COPIED)
                replica_send_state(&replica->followers[c]);
        if (replica_act_on_next(server) || finish_catching_up(server)) return true;
    }
    for (uint32_t c = 0; leads && c < copy_count(server); c++) replica_ship(&replica->followers[c]);
    if (replica->has_news) report(server, false);
    return false;
}

void replica_wake(struct server *server)
{
    struct replica *replica = server->replica;
    struct host *host = server->node.host;
    if (host->now_ns >= replica->next_beat_ns) {
        replica->has_news = true;
        replica->next_beat_ns = time_add(host->now_ns, allowed_silence(server) / BEATS_PER_SILENCE);
        if (replica->role == REPLICA_PRIMARY) review_followers(server);
    }
    host->wake_by(host, replica->next_beat_ns);
}

void replica_note_activity(struct server *server)
{
    struct replica *replica = server->replica;
    const bool was_idle = allowed_silence(server) > server->node.job->manager.silence_ns;
    replica->active_ns = server->node.host->now_ns;
    if (!was_idle) return;
    replica->next_beat_ns = 0;
    server->node.host->wake_by(server->node.host, replica->active_ns);
}

void replica_crash(struct server *server)
{
    report(server, true);
}

void replica_create(struct server *server)
{
    const struct node *node = &server->node;
    struct replica *replica = server->replica = NEW(struct replica);
    replica->copy = cluster_copy_number(&node->job->cluster, node->id);
    replica->view = view_first(&node->job->cluster);
    replica->log = fifo_make(sizeof(struct message), SIZE_MAX);
    replica->held = fifo_make(sizeof(struct message), SIZE_MAX);
    replica->active_ns = node->host->now_ns;
    server->state = SERVER_STANDING_BY;
    if (node->incarnation > 0) return;
    replica->role = REPLICA_STANDBY;
    if (replica->copy == 0) become_primary(server);
}

void replica_destroy(struct server *server)
{
    fifo_free(&server->replica->log);
    fifo_free(&server->replica->held);
    free(server->replica);
}
