/* A trainer's side of an elastic ring. When the ring breaks, it ends the computation that it is in,
 * joins at the manager, and copies the parameters from the trainer that is furthest on. If it has
 * those already, its gradient still counts. */
#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/collective/ring.h"

static void move_state(struct ring *ring, struct packer *packer)
{
    const struct job *job = ring_trainer(ring)->node.job;
    PACK(packer, ring->version);
    PACK(packer, ring->steps_done);
    shard_pack(packer, &ring->shard, &job->whole, 0, &job->optimizer);
}

/* Trainers that reach the manager and not each other would form the same ring for ever. */
static bool may_try_again(struct ring *ring)
{
    return ring->failures++ <= ring_trainer(ring)->node.job->barrier.retries;
}

static void take_place(struct ring *ring)
{
    ring->stage = RING_FORMED;
    ring->held_epoch = ring->epoch;
    if (ring_is_broken(ring))
        ring_join(ring, JOIN_TO_GO_ON);
    else
        ring_proceed(ring);
}

static void copied(void *context, const struct message *reply)
{
    struct ring *ring = context;
    struct node *node = &ring_trainer(ring)->node;
    if (reply->status != STATUS_OK) {
        if (status_is_unanswered(reply->status) && !may_try_again(ring))
            trainer_give_up(ring_trainer(ring), reply);
        else
            ring_join(ring, JOIN_TO_GO_ON);
        return;
    }
    /* Nobody gets further than a member without that member's gradient. */
    const struct gradient *own = &ring->computation.result;
    const bool is_in = ring->source_epoch == ring->held_epoch && reply->step == own->step;
    if (ring->has_gradient)
        OBSERVE(node->host, is_in ? OBS_APPLIED : OBS_DISCARDED, .peer = node->id,
                .step = own->step, .serial = own->serial, .count = 1);
    ring->has_gradient = false;
    ring->failures = 0;
    struct packer packer = packer_reading(reply->payload);
    move_state(ring, &packer);
    take_place(ring);
}

static void set_members(struct ring *ring, struct payload *members)
{
    const struct trainer *trainer = ring_trainer(ring);
    const struct job *job = trainer->node.job;
    payload_replace(&ring->members, payload_retain(members));
    layout_free(&ring->own_layout);
    ring->own_layout = layout_for_ring(job->model, members->shape.ids, job->layout.pretend_bytes);
    ring->layout = &ring->own_layout;
    for (ring->place = 0; payload_ids(members)[ring->place] != trainer->index;) ring->place++;
}

static void joined(void *context, const struct message *reply)
{
    struct ring *ring = context;
    struct trainer *trainer = ring_trainer(ring);
    if (reply->status == STATUS_REJOIN) {
        ring_join(ring, trainer->status == TRAINER_FINISHED ? JOIN_AT_THE_END : JOIN_TO_GO_ON);
        return;
    }
    if (!trainer_accepts(trainer, reply)) return;
    if (trainer->status == TRAINER_FINISHED) OBSERVE(trainer->node.host, OBS_REJOINING);
    trainer->status = TRAINER_RUNNING;
    rpc_cancel_all(&trainer->rpc);
    ring->epoch = reply->version;
    ring->source_epoch = reply->table;
    set_members(ring, reply->payload);
    /* All start with the same parameters. */
    if (reply->step == ring->version &&
        (ring->version == 0 || ring->source_epoch == ring->held_epoch)) {
        take_place(ring);
        return;
    }
    struct message pull = {
        .kind = MESSAGE_PULL, .to = reply->operation, .step = reply->step, .version = ring->epoch};
    ring->stage = RING_COPYING;
    trainer_call(trainer, &pull, &trainer->node.job->rpc, copied, ring);
    trainer_note_wait(trainer, &pull);
}

void ring_join(struct ring *ring, enum join_reason reason)
{
    struct trainer *trainer = ring_trainer(ring);
    struct message join = {.kind = MESSAGE_JOIN,
                           .to = cluster_node(&trainer->node.job->cluster, ROLE_MANAGER, 0),
                           .step = ring->version,
                           .version = ring->held_epoch,
                           .operation = reason};
    ASSERT(!ring->computation.then);
    /* At the end, its neighbour may still need the last chunk sent again. */
    if (reason != JOIN_AT_THE_END) rpc_cancel_all(&trainer->rpc);
    if (reason != JOIN_AT_THE_END && ring->epoch > 0) OBSERVE(trainer->node.host, OBS_REJOINING);
    ring_drop_sums(ring);
    ring->stage = RING_JOINING;
    trainer_call(trainer, &join, &trainer->node.job->rpc, joined, ring);
    if (reason != JOIN_AT_THE_END) trainer_note_wait(trainer, &join);
}

static void break_up(struct ring *ring, uint32_t epoch, enum join_reason reason)
{
    ring->broken_epoch = MAX(ring->broken_epoch, epoch);
    if (ring->stage != RING_JOINING && ring_is_broken(ring) && !ring->computation.then)
        ring_join(ring, reason);
}

bool ring_recovers(struct ring *ring, enum join_reason reason)
{
    const struct job *job = ring_trainer(ring)->node.job;
    if (!job_reforms_ring(job) || !may_try_again(ring)) return false;
    break_up(ring, ring->epoch, reason);
    return true;
}

static void answer_pull(struct ring *ring, const struct message *pull)
{
    const struct node *node = &ring_trainer(ring)->node;
    const bool has_them = pull->step == ring->version && pull->version >= ring->held_epoch;
    struct message reply = message_reply(pull, has_them ? STATUS_OK : STATUS_REJOIN);
    if (has_them) {
        struct packer packer = {0};
        move_state(ring, &packer);
        reply.payload = packer_finish(&packer);
        reply.wire_bytes = layout_dense_bytes(&node->job->whole) + shard_row_bytes(ring->shard);
    }
    node->host->send(node->host, &reply);
    payload_release(reply.payload);
}

void ring_serve(struct ring *ring, const struct message *request)
{
    if (request->kind == MESSAGE_PULL) {
        answer_pull(ring, request);
        return;
    }
    ASSERT(request->operation == COMMAND_RECALL);
    host_reply(ring_trainer(ring)->node.host, request, STATUS_OK);
    break_up(ring, request->version, JOIN_TO_GO_ON);
}
