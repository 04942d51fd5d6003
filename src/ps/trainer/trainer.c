#include "src/ps/trainer/trainer.h"

#include "src/base/duration.h"
#include "src/ps/protocol/routes.h"
#include "src/ps/trainer/computation.h"

#include <string.h>

static struct trainer *as_trainer(struct node *node)
{
    return OWNER(node, struct trainer, node);
}

void trainer_call(struct trainer *trainer, struct message *request, const struct rpc_policy *policy,
                  reply_handler *handler, void *context)
{
    request->generation = trainer->generation;
    rpc_call(&trainer->rpc, &trainer->node, request, policy, handler, context);
}

static void note_wait(struct trainer *trainer, const struct message *request, bool is_continued)
{
    if (trainer->working == 0)
        OBSERVE(trainer->node.host, OBS_WAITING, .peer = request->to, .step = request->step,
                .request = request->kind, .is_continued = is_continued);
}

void trainer_note_wait(struct trainer *trainer, const struct message *request)
{
    note_wait(trainer, request, false);
}

void trainer_note_next_wait(struct trainer *trainer, const struct message *request)
{
    note_wait(trainer, request, true);
}

void trainer_note_blocked(struct trainer *trainer, uint32_t peer)
{
    if (trainer->working == 0)
        OBSERVE(trainer->node.host, OBS_BLOCKED, .peer = peer, .step = trainer->step);
}

static void drop_everything(struct trainer *trainer)
{
    rpc_cancel_all(&trainer->rpc);
    while (trainer->computations) computation_cancel(trainer->computations);
    if (trainer->has_state) trainer->mode->stop(trainer->state);
    trainer->has_state = false;
}

static void resume(struct trainer *trainer, uint32_t step, uint32_t version)
{
    trainer->status = TRAINER_RUNNING;
    trainer->step = step;
    if (trainer->last_step == 0) {
        trainer_finish(trainer);
        return;
    }
    memset(trainer->state, 0, trainer->mode->size);
    trainer->has_state = true;
    trainer->mode->resume(trainer, trainer->state, step, version);
}

static void joined(void *context, const struct message *reply)
{
    struct trainer *trainer = context;
    if (!trainer_accepts(trainer, reply)) return;
    trainer->generation = reply->generation;
    resume(trainer, reply->step, reply->version);
}

static void beat(struct trainer *trainer)
{
    struct host *host = trainer->node.host;
    const int64_t every_ns = trainer->node.job->heartbeat.every_ns;
    const bool is_at_work =
        trainer->status == TRAINER_JOINING || trainer->status == TRAINER_RUNNING;
    if (every_ns == NEVER || !is_at_work) return;
    if (host->now_ns >= trainer->next_beat_ns) {
        host->send(host,
                   &(struct message){.from = trainer->node.id,
                                     .to = (uint32_t)rpc_route_to(trainer->rpc.routes, COORDINATOR),
                                     .kind = MESSAGE_HEARTBEAT,
                                     .step = trainer->step});
        trainer->next_beat_ns = time_add(host->now_ns, every_ns);
    }
    host->wake_by(host, trainer->next_beat_ns);
}

static void join(struct trainer *trainer)
{
    struct message request = {.kind = MESSAGE_JOIN, .to = COORDINATOR};
    trainer->status = TRAINER_JOINING;
    trainer_call(trainer, &request, &trainer->node.job->rpc, joined, trainer);
    trainer_note_wait(trainer, &request);
    beat(trainer);
}

OUT_OF_LINE static void rejoin(struct trainer *trainer)
{
    drop_everything(trainer);
    OBSERVE(trainer->node.host, OBS_REJOINING);
    join(trainer);
}

void trainer_give_up(struct trainer *trainer, const struct message *reply)
{
    OBSERVE(trainer->node.host, OBS_GAVE_UP, .peer = reply->from, .step = reply->step,
            .request = reply->kind, .sequence = reply->sequence, .status = reply->status,
            .is_fatal = !job_is_tolerant(trainer->node.job) ||
                        (trainer->node.job->is_elastic && reply->status == STATUS_FAILED));
    trainer->status = TRAINER_STOPPED;
    rpc_cancel_all(&trainer->rpc);
}

bool trainer_accepts(struct trainer *trainer, const struct message *reply)
{
    if (reply->status == STATUS_REJOIN)
        rejoin(trainer);
    else if (status_is_unanswered(reply->status) || reply->status == STATUS_FAILED)
        trainer_give_up(trainer, reply);
    else
        return true;
    return false;
}

/* The work is done whether or not anyone hears of it, so only a rollback matters here. */
static void completion_answered(void *trainer, const struct message *reply)
{
    if (reply->status == STATUS_REJOIN) rejoin(trainer);
}

void trainer_finish(struct trainer *trainer)
{
    const struct job *job = trainer->node.job;
    trainer->status = TRAINER_FINISHED;
    if (job->cluster.servers > 0) drop_everything(trainer);
    /* Paddle's stop_worker only closes its sockets, so the barrier still waits for it. */
    if (job->cluster.servers > 0 && job->runtime != RUNTIME_PADDLE2) {
        trainer_call(
            trainer,
            &(struct message){.kind = MESSAGE_COMPLETE, .to = COORDINATOR, .step = trainer->step},
            &job->rpc, completion_answered, trainer);
    }
    /* A heter counts only its own trainers; but trainer:0 also ends every heter's profiler. */
    const uint32_t heters = job->cluster.heters;
    for (uint32_t h = trainer->index % MAX(1, heters); h < heters;
         h += trainer->index == 0 ? 1 : heters)
        trainer_call(trainer,
                     &(struct message){.kind = MESSAGE_COMMAND,
                                       .to = cluster_node(&job->cluster, ROLE_HETER, h),
                                       .step = trainer->step,
                                       .operation = COMMAND_STOP,
                                       .table = ALL_TABLES},
                     &job->heter.rpc, completion_answered, trainer);
    OBSERVE(trainer->node.host, OBS_FINISHED, .step = trainer->step,
            .generation = trainer->generation);
}

static void start(struct node *node)
{
    struct trainer *trainer = as_trainer(node);
    routes_ask(node, &trainer->rpc);
    if (node->job->cluster.servers > 0)
        join(trainer);
    else
        resume(trainer, 0, 0);
}

static void receive(struct node *node, const struct message *message)
{
    struct trainer *trainer = as_trainer(node);
    if (trainer->status == TRAINER_STOPPED) return;
    if (message->is_reply) {
        rpc_receive(&trainer->rpc, node, message);
    } else if (message->kind == MESSAGE_ROUTES) {
        rpc_reroute(&trainer->rpc, node, message->payload, message->version);
    } else if (message->kind == MESSAGE_COMMAND && message->operation == COMMAND_REJOIN) {
        host_reply(node->host, message, STATUS_OK);
        if (message->generation <= trainer->generation) return;
        trainer->generation = message->generation;
        rejoin(trainer);
    } else if (trainer->has_state && trainer->mode->request &&
               message->generation == trainer->generation) {
        trainer->mode->request(trainer, trainer->state, message);
    }
}

static void wake(struct node *node)
{
    struct trainer *trainer = as_trainer(node);
    if (rpc_wake(&trainer->rpc, node)) routes_ask(node, &trainer->rpc);
    beat(trainer);
    if (trainer->status == TRAINER_RUNNING && trainer->mode->wake)
        trainer->mode->wake(trainer, trainer->state);
}

static void work_done(struct node *node, uint32_t token, struct task *task)
{
    struct trainer *trainer = as_trainer(node);
    if (trainer->status == TRAINER_RUNNING) computation_work_done(trainer, token, task);
}

static void leave(struct node *node)
{
    struct trainer *trainer = as_trainer(node);
    trainer->last_step = 0;
    if (trainer->status != TRAINER_RUNNING) return;
    if (trainer->mode->leave)
        trainer->mode->leave(trainer, trainer->state);
    else
        trainer_finish(trainer);
}

static void dump_state(struct node *node)
{
    struct trainer *trainer = as_trainer(node);
    if (trainer->has_state && trainer->mode->dump_state)
        trainer->mode->dump_state(trainer, trainer->state);
}

static void destroy(struct node *node)
{
    struct trainer *trainer = as_trainer(node);
    drop_everything(trainer);
    rpc_free(&trainer->rpc);
    free(trainer);
}

struct node *trainer_create(struct node identity)
{
    static const struct node_type type = {start, receive,    wake,   work_done,
                                          leave, dump_state, destroy};
    const struct job *job = identity.job;
    const struct trainer_mode *mode = job->mode->trainer;
    if (job->runtime == RUNTIME_PADDLE2 && job->mode->paddle_trainer)
        mode = job->mode->paddle_trainer;
    if (job->communicator.enabled) mode = job->mode->queued_trainer;
    struct trainer *trainer = memory_zeroed(1, sizeof *trainer + mode->size);
    trainer->node = identity;
    trainer->node.type = &type;
    trainer->mode = mode;
    trainer->index = cluster_index(&identity.job->cluster, identity.id);
    trainer->last_step = identity.job->steps[trainer->index];
    return &trainer->node;
}
