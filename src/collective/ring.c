/* allreduce: every trainer keeps all parameters, and gradients are summed around a ring. In hop h
 * trainer i passes chunk i - h to its right; the first N - 1 hops add, and the next N - 1 copy.
 * A trainer that has run out of steps stays in the ring and adds nothing, unless the job awaits the
 * finished: then it ends, and the others wait in vain. */
#include "src/collective/ring.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/model/payload_sum.h"
#include "src/ps/protocol/snapshot.h"

static void begin_step(struct ring *ring);

static uint32_t ring_size(const struct ring *ring)
{
    return ring->layout->shard_count;
}

/* The place `back` steps to the left of this trainer, which is also a chunk. */
static uint32_t to_the_left(const struct ring *ring, uint32_t back)
{
    const uint32_t size = ring_size(ring);
    ASSERT(size > 0);
    return (ring->place + size - back % size) % size;
}

static uint32_t neighbour(const struct ring *ring, uint32_t back)
{
    const uint32_t place = to_the_left(ring, back);
    return ring->members ? (uint32_t)payload_ids(ring->members)[place] : place;
}

uint32_t ring_left_neighbour(const struct ring *ring)
{
    return neighbour(ring, 1);
}

static bool is_in_closed_form(const struct ring *ring)
{
    return ring_trainer(ring)->node.job->ring_form != RING_HOP_BY_HOP;
}

/* Those that it makes one by one. */
static uint32_t all_hops(const struct ring *ring)
{
    return is_in_closed_form(ring) ? 1
                                   : job_ring_hops(ring_trainer(ring)->node.job, ring_size(ring));
}

/* All rounds but the last are empty. They stand for a library's handshakes and further calls. */
static uint32_t empty_hops(const struct ring *ring)
{
    return is_in_closed_form(ring) ? 1 : all_hops(ring) - 2 * (ring_size(ring) - 1);
}

static void chunk_received(void *context, const struct message *reply)
{
    struct ring *ring = context;
    struct trainer *trainer = ring_trainer(ring);
    if (trainer->status != TRAINER_RUNNING || reply->status == STATUS_OK) return;
    if (!ring_recovers(ring, JOIN_TO_GO_ON)) trainer_accepts(trainer, reply);
}

static void send_chunk(struct ring *ring)
{
    struct trainer *trainer = ring_trainer(ring);
    const struct job *job = trainer->node.job;
    const bool is_empty = ring->hop < empty_hops(ring);
    const uint32_t part = is_empty ? 0 : to_the_left(ring, ring->hop - empty_hops(ring));
    struct payload *values = ring->chunks && !is_empty ? ring->chunks[part] : NULL;
    struct message chunk = {
        .kind = MESSAGE_CHUNK,
        .to = neighbour(ring, ring_size(ring) - 1),
        .step = ring->version + 1,
        .version = ring->epoch,
        .hop = ring->hop,
        .gradients = ring->contributors,
        .wire_bytes = is_empty ? 0 : layout_wire_bytes(ring->layout, values, part, ALL_VARIABLES),
        .payload = payload_retain(values)};
    trainer_call(trainer, &chunk, &job->rpc, chunk_received, ring);
    ring->waiting_since_ns = trainer->node.host->now_ns;
    trainer->node.host->wake_by(trainer->node.host,
                                time_add(ring->waiting_since_ns, job->barrier.timeout_ns));
}

static bool descend(struct ring *ring)
{
    if (!ring->chunks) return true;
    struct payload *sum = layout_join(ring->layout, ring->chunks);
    struct payload *mean =
        payload_weighted_sum(&sum, (const float[]){1 / (float)MAX(1, sum->batch_rows)}, 1);
    const bool finite = shard_descend(ring->shard, mean, ALL_VARIABLES);
    payload_release(mean);
    payload_release(sum);
    return finite;
}

/* False if the run has diverged. */
static bool update(struct ring *ring)
{
    struct trainer *trainer = ring_trainer(ring);
    struct host *host = trainer->node.host;
    const bool finite = descend(ring);
    ring->waiting_since_ns = NEVER;
    ring->hop = ring->failures = 0;
    ring->has_gradient = false;
    if (ring->contributes)
        OBSERVE(host, OBS_APPLIED, .peer = trainer->node.id, .step = ring->version + 1,
                .serial = ring->computation.result.serial, .count = 1);
    ring->version++;
    if (trainer->node.job->total_steps > 0) ring->steps_done += ring->contributors;
    OBSERVE(host, OBS_UPDATED, .step = ring->version, .count = ring_size(ring));
    if (ring->place == 0)
        node_snapshot(&trainer->node, ring->shard, 0, ring->version, SNAPSHOT_PERIODIC);
    /* Only the first says so, since it is its parameters that the run ends with. */
    if (!finite && ring->place == 0) OBSERVE(host, OBS_DIVERGED, .step = ring->version);
    return finite || ring->place > 0;
}

static bool is_awaited(const struct ring *ring, const struct message *chunk)
{
    return chunk->step == ring->version + 1 && chunk->hop == ring->hop &&
           chunk->version == ring->epoch;
}

static bool is_past(const struct ring *ring, const struct message *chunk)
{
    if (chunk->version != ring->epoch) return chunk->version < ring->epoch;
    /* While it copies the parameters, its version is not yet that of the ring. */
    if (ring->stage != RING_FORMED) return false;
    return chunk->step <= ring->version ||
           (chunk->step == ring->version + 1 && chunk->hop < ring->hop);
}

static bool take_awaited_chunk(struct ring *ring)
{
    size_t i = 0;
    while (i < ring->inbox.count && !is_awaited(ring, &ring->inbox.items[i])) i++;
    if (i == ring->inbox.count) return false;
    struct payload *received = ring->inbox.items[i].payload;
    const uint32_t contributors = ring->inbox.items[i].gradients;
    ring->inbox.items[i] = ring->inbox.items[--ring->inbox.count];
    if (ring->hop < empty_hops(ring)) return true;
    const uint32_t hop = ring->hop - empty_hops(ring);
    const bool adds = hop + 1 < ring_size(ring);
    ring->contributors = contributors + (adds && ring->contributes);
    if (!ring->chunks) return true;
    struct payload **own = &ring->chunks[to_the_left(ring, hop + 1)];
    if (adds)
        payload_replace(&received, payload_weighted_sum((struct payload *[]){received, *own},
                                                        (const float[]){1, 1}, 2));
    payload_replace(own, received);
    return true;
}

/* Goes as far round as the inbox allows. True once the step is applied. */
static bool circulate(struct ring *ring)
{
    const uint32_t hops = all_hops(ring);
    while (ring->hop < hops) {
        if (!take_awaited_chunk(ring)) {
            trainer_note_blocked(ring_trainer(ring), ring_left_neighbour(ring));
            return false;
        }
        if (++ring->hop < hops) send_chunk(ring);
    }
    if (!is_in_closed_form(ring)) return update(ring);
    ring->waiting_since_ns = NEVER;
    trainer_note_blocked(ring_trainer(ring), ring_left_neighbour(ring));
    return false;
}

static bool reduce(struct ring *ring, struct payload *gradient)
{
    const struct job *job = ring_trainer(ring)->node.job;
    if (ring->chunks) {
        /* Weighted by rows, so that the sum can become the mean over all of them. */
        struct payload *own = ring->contributes ? gradient : job->model->initial;
        const uint32_t rows = ring->contributes ? own->batch_rows : 0;
        struct payload *weighted = payload_weighted_sum(&own, (const float[]){(float)rows}, 1);
        weighted->batch_rows = rows;
        for (uint32_t c = 0; c < ring_size(ring); c++)
            payload_replace(&ring->chunks[c], layout_cut(ring->layout, weighted, c, ALL_VARIABLES));
        payload_release(weighted);
    }
    ring->contributors = ring->contributes;
    if (ring_size(ring) > 1) send_chunk(ring);
    if (is_in_closed_form(ring)) ring_announce(ring);
    return circulate(ring);
}

static void computed(struct computation *computation)
{
    struct ring *ring = OWNER(computation, struct ring, computation);
    ring->has_gradient = true;
    if (ring_is_broken(ring))
        ring_join(ring, JOIN_TO_GO_ON);
    else if (reduce(ring, computation->result.values))
        begin_step(ring);
}

static bool has_steps_left(const struct ring *ring)
{
    const struct trainer *trainer = ring_trainer(ring);
    const struct job *job = trainer->node.job;
    if (job_is_spent(job, ring->steps_done)) return false;
    if (ring_size(ring) == 1 || job_awaits_finished(job)) return ring->version < trainer->last_step;
    if (job->total_steps == 0) return ring->version < job->most_steps;
    return ring->contributors > 0;
}

static void finish(struct ring *ring)
{
    struct trainer *trainer = ring_trainer(ring);
    const struct job *job = trainer->node.job;
    if (job_is_spent(job, ring->steps_done)) OBSERVE(trainer->node.host, OBS_SPENT);
    trainer_finish(trainer);
    if (job->is_elastic) ring_join(ring, JOIN_AT_THE_END);
}

static void begin_step(struct ring *ring)
{
    struct trainer *trainer = ring_trainer(ring);
    do {
        if (!has_steps_left(ring)) {
            finish(ring);
            return;
        }
        if (ring_is_broken(ring)) {
            ring_join(ring, JOIN_TO_GO_ON);
            return;
        }
        ring->contributes = ring->version < trainer->last_step;
    } while (!ring->contributes && reduce(ring, NULL));
    if (!ring->contributes) return;
    struct payload *ids = computation_ids(trainer, ring->version + 1, 1);
    struct payload *values = shard_read(ring->shard, ids, true);
    computation_start(&ring->computation, ring->version + 1,
                      (struct parameters){values, values, ring->version}, computed);
    payload_release(values);
    payload_release(ids);
}

void ring_drop_sums(struct ring *ring)
{
    for (uint32_t c = 0; ring->chunks && c < ring_size(ring); c++) payload_release(ring->chunks[c]);
    free(ring->chunks);
    ring->chunks = NULL;
    ring->hop = 0;
    ring->waiting_since_ns = NEVER;
}

void ring_proceed(struct ring *ring)
{
    struct trainer *trainer = ring_trainer(ring);
    size_t kept = 0;
    for (size_t i = 0; i < ring->inbox.count; i++) {
        if (is_past(ring, &ring->inbox.items[i]))
            payload_release(ring->inbox.items[i].payload);
        else
            ring->inbox.items[kept++] = ring->inbox.items[i];
    }
    ring->inbox.count = kept;
    ring->contributors = ring_size(ring);
    if (trainer->node.job->model->initial)
        ring->chunks = NEW_ARRAY(struct payload *, ring_size(ring));
    if (ring->place == 0 && ring->epoch <= 1)
        node_snapshot(&trainer->node, ring->shard, 0, 0, SNAPSHOT_FIRST);
    if (ring->has_gradient)
        computed(&ring->computation);
    else
        begin_step(ring);
}

static void take_chunk(struct ring *ring, const struct message *chunk)
{
    host_reply(ring_trainer(ring)->node.host, chunk, STATUS_OK);
    if (is_past(ring, chunk)) return;
    for (size_t i = 0; i < ring->inbox.count; i++)
        if (message_same_call(&ring->inbox.items[i], chunk)) return;
    payload_retain(chunk->payload);
    VECTOR_PUSH(ring->inbox, *chunk);
    if (ring->waiting_since_ns != NEVER && circulate(ring)) begin_step(ring);
}

static void request(struct trainer *trainer, void *state, const struct message *message)
{
    (void)trainer;
    if (message->kind == MESSAGE_CHUNK)
        take_chunk(state, message);
    else if (message->kind == MESSAGE_ALL_HOPS)
        ring_take_announcement(state, message);
    else
        ring_serve(state, message);
}

static void wake(struct trainer *trainer, void *state)
{
    struct ring *ring = state;
    struct host *host = trainer->node.host;
    if (ring->ends_ns <= host->now_ns) {
        ring->ends_ns = NEVER;
        if (update(ring)) begin_step(ring);
        return;
    }
    const int64_t due_ns =
        MIN(ring->ends_ns, time_add(ring->waiting_since_ns, trainer->node.job->barrier.timeout_ns));
    if (due_ns > host->now_ns) {
        host->wake_by(host, due_ns);
        return;
    }
    OBSERVE(host, OBS_TIMED_OUT, .point = AT_RING, .step = ring->version + 1,
            .peer = ring_left_neighbour(ring), .since_ns = ring->waiting_since_ns);
    if (ring_recovers(ring, JOIN_AFTER_TIMEOUT)) return;
    OBSERVE(host, OBS_ABORTED);
    trainer->status = TRAINER_STOPPED;
    rpc_cancel_all(&trainer->rpc);
}

static void resume(struct trainer *trainer, void *state, uint32_t step, uint32_t version)
{
    (void)step, (void)version;
    const struct job *job = trainer->node.job;
    struct ring *ring = state;
    ring->computation.trainer = trainer;
    ring->waiting_since_ns = ring->ends_ns = NEVER;
    ring->layout = &job->layout;
    ring->place = trainer->index;
    /* Its parameters and its part of the sum are gone. */
    if (trainer->node.incarnation > 0 && !job->is_elastic) {
        trainer_give_up(trainer, &(struct message){.from = ring_left_neighbour(ring),
                                                   .kind = MESSAGE_JOIN,
                                                   .status = STATUS_FAILED});
        return;
    }
    ring->shard = shard_create(&job->whole, 0, &job->optimizer);
    if (job->is_elastic)
        ring_join(ring, JOIN_TO_GO_ON);
    else
        ring_proceed(ring);
}

static void leave(struct trainer *trainer, void *state)
{
    (void)trainer;
    struct ring *ring = state;
    if (!ring->computation.then || ring->computation.pipeline) return;
    computation_cancel(&ring->computation);
    begin_step(ring);
}

static void dump_state(struct trainer *trainer, void *state)
{
    struct ring *ring = state;
    if ((trainer->index == 0 || trainer->node.job->is_elastic) && ring->shard)
        node_snapshot(&trainer->node, ring->shard, 0, ring->version, SNAPSHOT_LAST);
}

static void stop(void *state)
{
    struct ring *ring = state;
    ring_drop_sums(ring);
    ring_drop_announcements(ring);
    layout_free(&ring->own_layout);
    payload_release(ring->members);
    for (size_t i = 0; i < ring->inbox.count; i++) payload_release(ring->inbox.items[i].payload);
    free(ring->inbox.items);
    payload_release(ring->computation.result.values);
    shard_destroy(ring->shard);
}

static const struct trainer_mode allreduce_trainer = {
    sizeof(struct ring), resume, stop, request, wake, leave, dump_state};

const struct mode allreduce_mode = {
    .name = "allreduce",
    .trainer = &allreduce_trainer,
    .create_manager = ring_manager_create,
    .coupling = COUPLING_RING,
    .trainers_optimize = true,
    .bytes_per_trainer = 1000,
    .parameter_copies_per_trainer = 2.5,
};
