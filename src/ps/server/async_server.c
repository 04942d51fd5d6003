/* Servers of every mode without a barrier: pushes queue, each becomes an update of its own, and it
 * is answered once applied. Of a gradient pushed variable by variable, the first variable, which
 * every server is sent, is the one that counts as the update. */
#include "src/base/fatal.h"
#include "src/base/fifo.h"
#include "src/ps/server/recovery.h"
#include "src/ps/server/ssp_gate.h"

/* One trainer's pushes of one variable, which come one at a time. */
struct push_channel {
    uint32_t incarnation;
    uint32_t sequence;
    bool is_queued;
};

struct async_state {
    struct fifo pushes; /* Of struct message. */
    struct push_channel *lanes;
    uint32_t *queued; /* Per trainer: how many of the pushes are its. */
    bool has_gate;
    struct ssp_gate gate;
    uint32_t *admitted; /* With a gate, per trainer: the last step that it has let begin, or 0. */

    uint32_t checkpoint;     /* The newest that was asked for. */
    bool must_save;          /* It has yet to be written. */
    struct message asked_by; /* Away from server:0: the command to answer then. */
    uint32_t unsaved_shards; /* On server:0: other servers that are still at it. */
    bool has_asked;          /* On server:0: it has asked itself for one, which has yet to begin. */
};

static void work_on_next(struct server *server);

static size_t lanes_per_trainer(const struct job *job)
{
    return job->communicator.enabled ? job->model->variable_count + 1 : 1;
}

static uint32_t trainer_of(const struct server *server, const struct message *push)
{
    return push->from - server->node.job->cluster.servers;
}

static struct push_channel *lane_of(const struct server *server, const struct message *push)
{
    const struct async_state *async = server->strategy;
    const size_t first = trainer_of(server, push) * lanes_per_trainer(server->node.job);
    return &async->lanes[first + (push->variable == ALL_VARIABLES ? 0 : push->variable)];
}

static bool is_update(const struct message *push)
{
    return push->variable == ALL_VARIABLES || push->variable == 0;
}

static void observe_gradients(struct server *server, enum observation_kind kind,
                              const struct message *push)
{
    if (server_is_coordinator(server) && is_update(push))
        OBSERVE(server->node.host, (uint8_t)kind, .peer = push->from, .step = push->step,
                .serial = push->serial, .count = push->gradients,
                .staleness = kind == OBS_APPLIED ? server->version - push->version : 0);
}

static void other_shard_saved(void *context, const struct message *reply)
{
    struct server *server = context;
    if (server_accepts(server, reply)) ((struct async_state *)server->strategy)->unsaved_shards--;
}

static void save(struct server *server)
{
    struct async_state *async = server->strategy;
    recovery_save(server, async->checkpoint);
    async->must_save = false;
    if (server_is_coordinator(server))
        server_begin_step(server);
    else
        host_reply(server->node.host, &async->asked_by, STATUS_OK);
    work_on_next(server);
}

/* Never two at once, or the shards might be left with no checkpoint in common. */
static bool begins_checkpoint(struct server *server)
{
    struct async_state *async = server->strategy;
    if (!server_decides(server) || async->has_asked || async->unsaved_shards > 0 ||
        !recovery_checkpoint_is_due(server, server->version))
        return false;
    async->has_asked = true;
    server_commit(server, &(struct message){.kind = MESSAGE_COMMAND, .operation = COMMAND_SAVE});
    return async->must_save;
}

static void have_others_save(struct server *server)
{
    struct async_state *async = server->strategy;
    async->unsaved_shards = server->node.job->cluster.servers - 1;
    server_command_others(server,
                          (struct message){.operation = COMMAND_SAVE, .step = async->checkpoint},
                          other_shard_saved);
}

static void note_progress(struct server *server, const struct message *push)
{
    struct async_state *async = server->strategy;
    const uint32_t trainer = trainer_of(server, push);
    const uint32_t before = server->progress[trainer];
    if (push->step <= before) return;
    server->progress[trainer] = push->step;
    if (async->has_gate && server->peers[trainer].is_member)
        ssp_gate_progressed(&async->gate, server, before);
}

/* False if a parameter is no longer finite. */
static bool apply(struct server *server, const struct message *push)
{
    const bool adds = server->node.job->mode->trainers_optimize;
    const bool finite = adds ? shard_add(server->shard, push->payload)
                             : shard_descend(server->shard, push->payload, push->variable);
    for (uint32_t i = 0; adds && push->payload && i < push->payload->shape.ids; i++)
        row_log_add(&server->changed_rows, payload_ids(push->payload)[i], server->version + 1);
    if (!is_update(push)) return finite;
    observe_gradients(server, OBS_APPLIED, push);
    server_count_update(server, 1, trainer_of(server, push));
    if (finite) server_count_steps(server, push->gradients);
    return finite;
}

static void apply_next(struct server *server)
{
    struct async_state *async = server->strategy;
    struct message push;
    fifo_pop(&async->pushes, &push);
    const uint32_t staleness = server->version - MIN(server->version, push.version);
    /* It is still answered, since another shard may be short of its total. */
    const bool is_surplus = job_is_spent(server->node.job, server->steps_done);
    if (is_surplus) observe_gradients(server, OBS_DISCARDED, &push);
    const bool finite = is_surplus || apply(server, &push);
    payload_release(push.payload);
    if (is_update(&push)) note_progress(server, &push);
    if (!finite) {
        server_diverged(server, staleness);
        return;
    }
    struct push_channel *lane = lane_of(server, &push);
    if (lane->incarnation == push.incarnation && lane->sequence == push.sequence)
        lane->is_queued = false;
    host_reply(server->node.host, &push, STATUS_OK);
    async->queued[trainer_of(server, &push)]--;
    server_serve_parked_join(server, trainer_of(server, &push));
    if (is_update(&push) && !is_surplus && !begins_checkpoint(server)) server_begin_step(server);
    work_on_next(server);
}

static void work_on_next(struct server *server)
{
    struct async_state *async = server->strategy;
    if (server->after_work) return;
    if (async->must_save)
        server_work(server, DURATION_SAVE, server_checkpoint_bytes(server, server->shard), save);
    else if (async->pushes.count > 0)
        server_work(server, DURATION_UPDATE,
                    ((const struct message *)fifo_at(&async->pushes, 0))->wire_bytes, apply_next);
}

static void push(struct server *server, uint32_t trainer, const struct message *request,
                 bool is_member)
{
    struct async_state *async = server->strategy;
    struct host *host = server->node.host;
    struct push_channel *lane = lane_of(server, request);
    if (request->incarnation < lane->incarnation) return;
    /* Paddle's server recognizes no repeat. */
    const bool is_new = server->node.job->runtime == RUNTIME_PADDLE2 ||
                        request->incarnation > lane->incarnation ||
                        request->sequence > lane->sequence;
    if (is_new) *lane = (struct push_channel){request->incarnation, request->sequence, is_member};
    if (request->sequence != lane->sequence) return;
    if (!is_member) {
        if (is_new) observe_gradients(server, OBS_DISCARDED, request);
        host_reply(host, request, STATUS_REJOIN);
    } else if (!is_new) {
        host_reply(host, request, lane->is_queued ? STATUS_STILL_WAITING : STATUS_OK);
    } else {
        async->queued[trainer]++;
        payload_retain(request->payload);
        fifo_push(&async->pushes, request);
        work_on_next(server);
    }
}

static void command(struct server *server, const struct message *request)
{
    struct async_state *async = server->strategy;
    const bool is_own = server_is_coordinator(server);
    if (!is_own && request->step <= async->checkpoint) {
        const bool is_saving = request->step == async->checkpoint && async->must_save;
        host_reply(server->node.host, request, is_saving ? STATUS_STILL_WAITING : STATUS_OK);
        return;
    }
    async->checkpoint = is_own ? server->version : request->step;
    async->must_save = true;
    async->has_asked = false;
    async->asked_by = *request;
    if (server_decides(server)) have_others_save(server);
    work_on_next(server);
}

static bool may_pull(struct server *server, uint32_t trainer, const struct message *pull,
                     bool *wait_has_limit)
{
    struct async_state *async = server->strategy;
    *wait_has_limit = true;
    /* One that was held pulls again. The trainer that was evicted for it may be back by then, and
     * would hold it up for ever. */
    if (!async->has_gate || async->admitted[trainer] == pull->step + 1) return true;
    if (!ssp_gate_admits(&async->gate, server, pull)) return false;
    async->admitted[trainer] = pull->step + 1;
    return true;
}

/* What a trainer pushed in an earlier life is applied first, or the job could end without it. */
static bool locate(struct server *server, uint32_t trainer, struct message *join_reply)
{
    join_reply->step = server->progress[trainer];
    return ((struct async_state *)server->strategy)->queued[trainer] == 0;
}

static void membership_changed(struct server *server, uint32_t trainer, bool was_member)
{
    struct async_state *async = server->strategy;
    if (!async->has_gate) return;
    async->admitted[trainer] = 0;
    ssp_gate_membership_changed(&async->gate, server, trainer, was_member);
}

static void wake(struct server *server)
{
    struct async_state *async = server->strategy;
    if (async->has_gate) ssp_gate_wake(&async->gate, server);
}

static void dump_state(struct server *server)
{
    const struct async_state *async = server->strategy;
    for (size_t i = 0; i < async->pushes.count; i++)
        observe_gradients(server, OBS_HOLDING, fifo_at(&async->pushes, i));
}

static void create(struct server *server)
{
    const struct job *job = server->node.job;
    struct async_state *async = NEW(struct async_state);
    server->strategy = async;
    /* Each lane has one push in the queue per life of its trainer, which bounds it. */
    async->pushes = fifo_make(sizeof(struct message), SIZE_MAX);
    async->lanes = NEW_ARRAY(struct push_channel, job->cluster.trainers * lanes_per_trainer(job));
    async->queued = NEW_ARRAY(uint32_t, job->cluster.trainers);
    if (job_has_bound(job)) async->admitted = NEW_ARRAY(uint32_t, job->cluster.trainers);
    for (size_t i = 0; job->mode->trainers_optimize && i < server->shard->rows.count; i++)
        row_log_add(&server->changed_rows, server->shard->rows.items[i].id, server->version);
}

static void lead(struct server *server)
{
    struct async_state *async = server->strategy;
    async->has_gate = job_has_bound(server->node.job);
    if (async->has_gate) async->gate = ssp_gate_make(server);
    /* Its predecessor may not have told them all. */
    if (async->checkpoint > 0) have_others_save(server);
}

static void pack(struct server *server, struct packer *packer)
{
    const struct job *job = server->node.job;
    struct async_state *async = server->strategy;
    ASSERT(async->pushes.count == 0 && !async->must_save);
    PACK_ARRAY(packer, async->lanes, job->cluster.trainers * lanes_per_trainer(job));
    PACK(packer, async->checkpoint);
}

static void destroy(struct server *server)
{
    struct async_state *async = server->strategy;
    for (struct message push; fifo_pop(&async->pushes, &push);) payload_release(push.payload);
    fifo_free(&async->pushes);
    row_log_free(&server->changed_rows);
    server->changed_rows = (struct row_log){0};
    free(async->lanes);
    free(async->queued);
    free(async->admitted);
    free(async);
}

const struct server_mode async_server = {
    .create = create,
    .lead = lead,
    .pack = pack,
    .destroy = destroy,
    .push = push,
    .may_pull = may_pull,
    .command = command,
    .locate = locate,
    .membership_changed = membership_changed,
    .wake = wake,
    .dump_state = dump_state,
};
