/* Synchronous servers keep one gradient per trainer, and apply those of the trainers that server:0
 * names. With a barrier per server, shards could sum different trainers. */
#include "src/ps/server/coordinator.h"
#include "src/ps/server/recovery.h"

struct slot {
    struct payload *gradient;
    uint32_t step; /* 0 if empty. */
    uint32_t serial;
    uint32_t version;
    uint64_t bytes;
};

struct sync_state {
    struct coordinator *coordinator; /* On server:0 alone. */
    struct slot *slots;
    uint32_t *serials;       /* Per trainer: of the newest gradient that it has pushed. */
    struct message decision; /* On server:0: the last, for a successor to tell the others again. */
    struct payload *contributors; /* Set from the decision until the step is applied. */
    uint32_t decided;
    bool saves_next;
};

static void observe_gradient(struct server *server, enum observation_kind kind, uint32_t trainer,
                             const struct slot *slot)
{
    if (server_is_coordinator(server))
        OBSERVE(server->node.host, (uint8_t)kind, .peer = server_trainer_node(server, trainer),
                .step = slot->step, .serial = slot->serial, .count = 1,
                .staleness = kind == OBS_APPLIED ? server->version - slot->version : 0);
}

static void empty(struct slot *slot)
{
    payload_release(slot->gradient);
    *slot = (struct slot){0};
}

static void discard(struct server *server, uint32_t trainer)
{
    struct sync_state *sync = server->strategy;
    if (sync->slots[trainer].step > 0)
        observe_gradient(server, OBS_DISCARDED, trainer, &sync->slots[trainer]);
    empty(&sync->slots[trainer]);
}

static void push(struct server *server, uint32_t trainer, const struct message *request,
                 bool is_member)
{
    struct sync_state *sync = server->strategy;
    const bool is_new = request->serial > sync->serials[trainer];
    const struct slot pushed = {request->payload, request->step, request->serial, request->version,
                                request->wire_bytes};
    if (is_new) sync->serials[trainer] = request->serial;
    if (is_new && (!is_member || pushed.step <= sync->decided)) {
        observe_gradient(server, OBS_DISCARDED, trainer, &pushed);
    } else if (is_new) {
        discard(server, trainer);
        sync->slots[trainer] = pushed;
        payload_retain(pushed.gradient);
    }
    host_reply(server->node.host, request, is_member ? STATUS_OK : STATUS_REJOIN);
}

static void finish_step(struct server *server)
{
    struct sync_state *sync = server->strategy;
    server_begin_step(server);
    server_serve_parked_pulls(server);
    if (sync->coordinator) coordinator_updated(sync->coordinator);
}

static void save(struct server *server)
{
    recovery_save(server, server->version);
    finish_step(server);
}

static bool descend(struct server *server)
{
    struct sync_state *sync = server->strategy;
    const uint32_t count = sync->contributors->shape.ids;
    struct payload **gradients = NEW_UNSET(struct payload *, count);
    uint32_t used = 0;
    uint64_t who = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t trainer = (uint32_t)payload_ids(sync->contributors)[i];
        struct slot *slot = &sync->slots[trainer];
        if (slot->step != sync->decided) continue;
        observe_gradient(server, OBS_APPLIED, trainer, slot);
        who = (who + trainer + 1) * UINT64_C(0x9e3779b97f4a7c15);
        gradients[used++] = slot->gradient;
        *slot = (struct slot){0};
    }
    const bool finite = shard_descend_mean(server->shard, gradients, used);
    for (uint32_t i = 0; i < used; i++) payload_release(gradients[i]);
    free(gradients);
    server_count_update(server, used, who);
    if (finite) server_count_steps(server, used);
    return finite;
}

static void apply(struct server *server)
{
    struct sync_state *sync = server->strategy;
    const bool finite = sync->decided == server->version || descend(server);
    payload_replace(&sync->contributors, NULL);
    for (uint32_t t = 0; t < server->node.job->cluster.trainers; t++)
        if (sync->slots[t].step > 0 && sync->slots[t].step <= sync->decided) discard(server, t);
    if (!finite)
        server_diverged(server, 0);
    else if (sync->saves_next)
        server_work(server, DURATION_SAVE, server_checkpoint_bytes(server, server->shard), save);
    else
        finish_step(server);
}

/* The dense values once, and every row that a contributor pushed. */
static uint64_t update_bytes(const struct server *server)
{
    const struct sync_state *sync = server->strategy;
    const uint64_t dense = layout_shard_bytes(&server->node.job->layout, server->index);
    uint64_t bytes = dense;
    for (uint32_t i = 0; i < sync->contributors->shape.ids; i++)
        bytes += MAX(dense, sync->slots[payload_ids(sync->contributors)[i]].bytes) - dense;
    return bytes;
}

/* A broken barrier can open with nobody there, which is no step. */
static void begin_update(struct server *server, struct payload *contributors, bool saves_next)
{
    struct sync_state *sync = server->strategy;
    sync->contributors = contributors;
    sync->decided += contributors->shape.ids > 0;
    sync->saves_next = saves_next;
    server_work(server, DURATION_UPDATE,
                server->node.job->update_rate > 0 ? update_bytes(server) : 0, apply);
}

/* Sent once: if it is lost, the trainer finishes its work and learns at the barrier. */
static void cancel_late_work(struct server *server, const struct payload *contributors,
                             uint32_t step)
{
    uint32_t next = 0;
    for (uint32_t t = 0; t < server->node.job->cluster.trainers; t++) {
        if (next < contributors->shape.ids && payload_ids(contributors)[next] == t)
            next++;
        else if (server->peers[t].is_member)
            server->node.host->send(server->node.host,
                                    &(struct message){.from = server->node.id,
                                                      .to = server_trainer_node(server, t),
                                                      .kind = MESSAGE_COMMAND,
                                                      .operation = COMMAND_CANCEL,
                                                      .generation = server->generation,
                                                      .step = step});
    }
}

static void decided(struct server *server, struct payload *contributors)
{
    const uint32_t step = server->version + 1;
    const bool is_step = contributors->shape.ids > 0;
    const bool saves = is_step && recovery_checkpoint_is_due(server, step);
    server_commit(server,
                  &(struct message){.kind = MESSAGE_COMMAND,
                                    .operation = saves ? COMMAND_APPLY_AND_SAVE : COMMAND_APPLY,
                                    .step = step,
                                    .payload = contributors});
    payload_release(contributors);
}

static void announce(struct server *server, const struct message *decision)
{
    struct sync_state *sync = server->strategy;
    if (decision->payload->shape.ids == 0) return;
    payload_release(sync->decision.payload);
    sync->decision = *decision;
    payload_retain(decision->payload);
    if (!server_decides(server)) return;
    server_command_others(server, *decision, NULL);
    if (server->node.job->barrier.late == LATE_CANCEL)
        cancel_late_work(server, decision->payload, decision->step);
}

static void command(struct server *server, const struct message *request)
{
    struct sync_state *sync = server->strategy;
    if (server_is_coordinator(server))
        announce(server, request);
    else
        host_reply(server->node.host, request, STATUS_OK);
    if (sync->coordinator) coordinator_committed(sync->coordinator);
    if (request->step > sync->decided)
        begin_update(server, payload_retain(request->payload),
                     request->operation == COMMAND_APPLY_AND_SAVE);
}

static bool may_pull(struct server *server, uint32_t trainer, const struct message *pull,
                     bool *wait_has_limit)
{
    (void)trainer;
    const struct sync_state *sync = server->strategy;
    /* A decision that has not come may never come, so the trainer's deadline must run. */
    *wait_has_limit = pull->version <= sync->decided;
    const bool is_saving = server->after_work && !sync->contributors;
    return pull->version <= server->version && !is_saving;
}

static void arrive(struct server *server, uint32_t trainer, const struct message *request)
{
    coordinator_arrive(((struct sync_state *)server->strategy)->coordinator, trainer, request);
}

static bool locate(struct server *server, uint32_t trainer, struct message *join_reply)
{
    (void)trainer;
    join_reply->step = join_reply->version = ((struct sync_state *)server->strategy)->decided;
    return true;
}

static void membership_changed(struct server *server, uint32_t trainer, bool was_member)
{
    (void)was_member;
    coordinator_membership_changed(((struct sync_state *)server->strategy)->coordinator, trainer);
}

static void wake(struct server *server)
{
    struct sync_state *sync = server->strategy;
    if (sync->coordinator) coordinator_wake(sync->coordinator);
}

static void dump_state(struct server *server)
{
    struct sync_state *sync = server->strategy;
    for (uint32_t t = 0; t < server->node.job->cluster.trainers; t++)
        if (sync->slots[t].step > 0) observe_gradient(server, OBS_HOLDING, t, &sync->slots[t]);
    if (sync->coordinator) coordinator_dump_state(sync->coordinator);
}

static void create(struct server *server)
{
    struct sync_state *sync = NEW(struct sync_state);
    server->strategy = sync;
    sync->slots = NEW_ARRAY(struct slot, server->node.job->cluster.trainers);
    sync->serials = NEW_ARRAY(uint32_t, server->node.job->cluster.trainers);
    sync->decided = server->version;
}

static void lead(struct server *server)
{
    struct sync_state *sync = server->strategy;
    sync->coordinator = coordinator_create(server, decided, NULL);
    if (sync->decision.payload) server_command_others(server, sync->decision, NULL);
}

static void pack(struct server *server, struct packer *packer)
{
    struct sync_state *sync = server->strategy;
    for (uint32_t t = 0; t < server->node.job->cluster.trainers; t++) {
        struct slot *slot = &sync->slots[t];
        packer_move_payload(packer, &slot->gradient);
        PACK(packer, slot->step);
        PACK(packer, slot->serial);
        PACK(packer, slot->version);
        PACK(packer, slot->bytes);
        PACK(packer, sync->serials[t]);
    }
    packer_move_message(packer, &sync->decision);
}

static void destroy(struct server *server)
{
    struct sync_state *sync = server->strategy;
    coordinator_destroy(sync->coordinator);
    for (uint32_t t = 0; t < server->node.job->cluster.trainers; t++) empty(&sync->slots[t]);
    payload_release(sync->contributors);
    payload_release(sync->decision.payload);
    free(sync->serials);
    free(sync->slots);
    free(sync);
}

const struct server_mode sync_server = {
    .create = create,
    .lead = lead,
    .pack = pack,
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
