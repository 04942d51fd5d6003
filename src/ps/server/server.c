#include "src/ps/server/server.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/ps/protocol/routes.h"
#include "src/ps/server/recovery.h"
#include "src/ps/server/replica.h"

static struct server *as_server(struct node *node)
{
    return OWNER(node, struct server, node);
}

void server_finish_work(struct server *server)
{
    while (server->after_work && server->work_is_over) {
        server_step *then = server->after_work;
        server->after_work = NULL;
        then(server);
    }
}

/* Ends every event. Work that takes no time goes on here, and not deep inside a barrier's call. */
static void settle(struct server *server)
{
    do server_finish_work(server);
    while (server->replica && replica_advance(server));
}

uint64_t server_checkpoint_bytes(const struct server *server, const struct shard *shard)
{
    return layout_stored_bytes(&server->node.job->layout, server->index) + shard_row_bytes(shard);
}

void server_work(struct server *server, enum duration_kind kind, uint64_t bytes, server_step *then)
{
    struct host *host = server->node.host;
    const struct job *job = server->node.job;
    const double rate = kind == DURATION_UPDATE ? job->update_rate : job->checkpoint_rate;
    struct work work = {kind, ++server->work_token, host->draw(host, kind), NULL};
    if (rate > 0)
        work.duration_ns =
            MIN(TIME_MAX, work.duration_ns +
                              host->stretch(host, time_from_double((double)bytes / rate * SECOND)));
    ASSERT(!server->after_work);
    server->after_work = then;
    server->work_is_over = work.duration_ns == 0;
    if (!server->work_is_over) host->start_work(host, &work);
}

void server_begin_step(struct server *server)
{
    OBSERVE(server->node.host, OBS_STEP, .step = server->version + 1);
}

/* A barrier starts with every trainer a member. */
static void excuse(struct server *server, uint32_t trainer)
{
    server->peers[trainer].is_member = false;
    OBSERVE(server->node.host, OBS_EXCUSED, .peer = server_trainer_node(server, trainer));
    server->mode->membership_changed(server, trainer, true);
}

void server_lead(struct server *server)
{
    const uint32_t trainers = server->node.job->cluster.trainers;
    VECTOR(uint32_t) absent = {0};
    for (uint32_t t = 0; t < trainers; t++) {
        if (!server->peers[t].is_member) VECTOR_PUSH(absent, t);
        server->peers[t].is_member = true;
        server->peers[t].heard_ns = server->node.host->now_ns;
    }
    server->next_silence_check_ns = 0;
    if (server_is_coordinator(server) && server->mode->lead) server->mode->lead(server);
    for (size_t i = 0; i < absent.count && server_decides(server); i++)
        excuse(server, absent.items[i]);
    free(absent.items);
    server_count_steps(server, 0);
    server_check_silence(server);
    server_begin_step(server);
}

static void start_afresh(struct server *server)
{
    const struct job *job = server->node.job;
    const int64_t now_ns = server->node.host->now_ns;
    for (uint32_t t = 0; t < job->cluster.trainers; t++)
        server->peers[t].is_member = !server_is_coordinator(server) || !job_excuses(job, t, now_ns);
    server->checkpointed_ns = now_ns;
    server->mode->create(server);
}

void server_begin_serving(struct server *server)
{
    server->state = SERVER_SERVING;
    start_afresh(server);
    server_lead(server);
}

void server_stop_serving(struct server *server, enum server_state state)
{
    server->state = state;
    server->after_work = NULL;
    server->work_token++;
    rpc_cancel_all(&server->rpc);
    if (server->replica) replica_truncate(server->replica, 0);
    if (server->strategy) server->mode->destroy(server);
    server->strategy = NULL;
    for (uint32_t t = 0; t < server->node.job->cluster.trainers; t++)
        server_unpark(server, &server->peers[t]);
}

void server_count_update(struct server *server, uint32_t contributors, uint64_t their_hash)
{
    if (++server->version == 1 && server_is_coordinator(server))
        OBSERVE(server->node.host, OBS_TRAINED);
    OBSERVE(server->node.host, OBS_UPDATED, .step = server->version, .count = contributors,
            .contributors_hash = (int64_t)(their_hash >> 1));
    node_snapshot(&server->node, server->shard, server->shard_generation, server->version,
                  SNAPSHOT_PERIODIC);
}

void server_count_steps(struct server *server, uint32_t gradients)
{
    if (server->node.job->total_steps == 0) return;
    server->steps_done += gradients;
    if (job_is_spent(server->node.job, server->steps_done)) OBSERVE(server->node.host, OBS_SPENT);
}

void server_diverged(struct server *server, uint32_t staleness)
{
    OBSERVE(server->node.host, OBS_DIVERGED, .step = server->version, .staleness = staleness);
    server->state = SERVER_HALTED;
}

void server_abort(struct server *server)
{
    if (server->state != SERVER_HALTED) OBSERVE(server->node.host, OBS_ABORTED);
    server->state = SERVER_HALTED;
}

bool server_accepts(struct server *server, const struct message *reply)
{
    if (reply->status == STATUS_OK) return true;
    if (server->state != SERVER_HALTED)
        OBSERVE(server->node.host, OBS_GAVE_UP, .peer = reply->from, .step = reply->step,
                .request = reply->kind, .sequence = reply->sequence, .status = reply->status,
                .is_fatal = true);
    server->state = SERVER_HALTED;
    return false;
}

void server_commit(struct server *server, const struct message *command)
{
    if (server->replica)
        replica_append(server, command);
    else
        server->mode->command(server, command);
}

static void require_success(void *server, const struct message *reply)
{
    server_accepts(server, reply);
}

void server_command_others(struct server *server, struct message command, reply_handler *handler)
{
    const struct job *job = server->node.job;
    command.kind = MESSAGE_COMMAND;
    command.table = ALL_TABLES;
    command.generation = server->generation;
    for (command.to = 1; command.to < job->cluster.servers; command.to++) {
        payload_retain(command.payload);
        rpc_call(&server->rpc, &server->node, &command, &job->rpc,
                 handler ? handler : require_success, server);
    }
}

static void start(struct node *node)
{
    struct server *server = as_server(node);
    if (node->incarnation == 0)
        server->shard = shard_create(&node->job->layout, server->index, &node->job->optimizer);
    if (server->shard && node->id == server->index) {
        node_snapshot(node, server->shard, 0, 0, SNAPSHOT_FIRST);
        server_begin_serving(server);
    } else if (server->shard) {
        start_afresh(server);
        server_begin_step(server);
    } else if (!server->replica) {
        recovery_after_restart(server);
    }
    if (server->replica) replica_wake(server);
    routes_ask(node, &server->rpc);
    settle(server);
}

static void dispatch(struct server *server, const struct message *message)
{
    struct node *node = &server->node;
    if (message->is_reply)
        rpc_receive(&server->rpc, node, message);
    else if (server_is_trainer(server, message->from))
        server_serve(server, message);
    else if (recovery_concerns(message))
        recovery_receive(server, message);
    else if (server->state == SERVER_SERVING && message->generation == server->generation)
        server_commit(server, message);
    else /* A rollback has overtaken the command, or soon will. */
        host_reply(node->host, message, STATUS_STILL_WAITING);
}

static void receive(struct node *node, const struct message *message)
{
    struct server *server = as_server(node);
    const bool is_taken = server->replica && replica_receive(server, message);
    if (!is_taken && server->state == SERVER_HALTED) return;
    if (!is_taken) dispatch(server, message);
    settle(server);
}

static void wake(struct node *node)
{
    struct server *server = as_server(node);
    if (server->replica) replica_wake(server);
    if (server->state != SERVER_HALTED && rpc_wake(&server->rpc, node))
        routes_ask(node, &server->rpc);
    if (server->state == SERVER_SERVING) server_check_silence(server);
    if (server->state == SERVER_SERVING) server->mode->wake(server);
    settle(server);
}

static void work_done(struct node *node, uint32_t token, struct task *task)
{
    (void)task;
    struct server *server = as_server(node);
    if (token != server->work_token || server->state == SERVER_HALTED) return;
    OBSERVE(node->host, OBS_IDLE);
    server->work_is_over = true;
    settle(server);
}

static void dump_state(struct node *node)
{
    struct server *server = as_server(node);
    if (server->state == SERVER_STANDING_BY) return;
    /* What it holds while it catches up, its predecessor may have used already. */
    if (server->strategy && server_is_coordinator(server) && server->state != SERVER_CATCHING_UP)
        server->mode->dump_state(server);
    if (server->shard)
        node_snapshot(node, server->shard, server->shard_generation, server->version,
                      SNAPSHOT_LAST);
}

static void crash(struct node *node)
{
    if (as_server(node)->replica) replica_crash(as_server(node));
}

static void destroy(struct node *node)
{
    struct server *server = as_server(node);
    server_stop_serving(server, SERVER_HALTED);
    if (server->replica) replica_destroy(server);
    recovery_free(server);
    rpc_free(&server->rpc);
    shard_destroy(server->shard);
    free(server->progress);
    free(server->peers);
    free(server);
}

struct node *server_create(struct node identity)
{
    static const struct node_type type = {.start = start,
                                          .receive = receive,
                                          .wake = wake,
                                          .work_done = work_done,
                                          .dump_state = dump_state,
                                          .destroy = destroy,
                                          .crash = crash};
    struct server *server = NEW(struct server);
    server->node = identity;
    server->node.type = &type;
    const struct mode *mode = identity.job->mode;
    const bool is_paddles = identity.job->runtime == RUNTIME_PADDLE2 && mode->paddle_server;
    server->mode = is_paddles ? mode->paddle_server : mode->server;
    server->peers = NEW_ARRAY(struct peer, identity.job->cluster.trainers);
    server->progress = NEW_ARRAY(uint32_t, identity.job->cluster.trainers);
    server->index = cluster_shard(&identity.job->cluster, identity.id);
    if (identity.job->replicas > 0) replica_create(server);
    return &server->node;
}
