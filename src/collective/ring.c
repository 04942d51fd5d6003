/* allreduce: every trainer keeps all parameters, and gradients are summed around a ring. In hop h
 * trainer i passes chunk i - h to its right; the first N - 1 hops add, and the next N - 1 copy.
 * A trainer that has run out of steps stays in the ring and adds nothing, unless the job awaits the
 * finished: then it ends, and the others wait in vain. */
#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/model/payload_sum.h"
#include "src/ps/protocol/snapshot.h"
#include "src/ps/table/shard.h"
#include "src/ps/trainer/computation.h"

struct ring {
    struct computation computation;
    struct shard *shard;
    struct payload **chunks;      /* NULL if there are no parameters. */
    VECTOR(struct message) inbox; /* The left neighbour can be up to N - 1 hops ahead. */
    uint32_t version;
    uint32_t steps_done;   /* The gradients in the parameters, if the job has `total_steps`. */
    uint32_t contributors; /* To the chunk that it passes on next. */
    uint32_t hop;
    bool contributes;
    int64_t waiting_since_ns; /* NEVER unless a chunk is awaited. */
};

static void begin_step(struct ring *ring);

static struct trainer *trainer_of(const struct ring *ring)
{
    return ring->computation.trainer;
}

static uint32_t ring_size(const struct ring *ring)
{
    return trainer_of(ring)->node.job->cluster.trainers;
}

/* The place `back` steps to the left of this trainer: a node, and also a chunk. */
static uint32_t to_the_left(const struct ring *ring, uint32_t back)
{
    const uint32_t size = ring_size(ring);
    ASSERT(size > 0);
    return (trainer_of(ring)->index + size - back % size) % size;
}

/* All rounds but the last are empty. They stand for a library's handshakes and further calls. */
static uint32_t empty_hops(const struct ring *ring)
{
    return (MAX(1, trainer_of(ring)->node.job->ring_rounds) - 1) * 2 * (ring_size(ring) - 1);
}

static void chunk_received(void *context, const struct message *reply)
{
    struct trainer *trainer = context;
    if (trainer->status == TRAINER_RUNNING) trainer_accepts(trainer, reply);
}

static void send_chunk(struct ring *ring)
{
    struct trainer *trainer = trainer_of(ring);
    const struct job *job = trainer->node.job;
    const bool is_empty = ring->hop < empty_hops(ring);
    const uint32_t part = is_empty ? 0 : to_the_left(ring, ring->hop - empty_hops(ring));
    struct payload *values = ring->chunks && !is_empty ? ring->chunks[part] : NULL;
    struct message chunk = {
        .kind = MESSAGE_CHUNK,
        .to = to_the_left(ring, ring_size(ring) - 1),
        .step = ring->version + 1,
        .hop = ring->hop,
        .gradients = ring->contributors,
        .wire_bytes = is_empty ? 0 : layout_wire_bytes(&job->layout, values, part, ALL_VARIABLES),
        .payload = payload_retain(values)};
    trainer_call(trainer, &chunk, &job->rpc, chunk_received, trainer);
    ring->waiting_since_ns = trainer->node.host->now_ns;
    trainer->node.host->wake_by(trainer->node.host,
                                time_add(ring->waiting_since_ns, job->barrier.timeout_ns));
}

static bool descend(struct ring *ring)
{
    if (!ring->chunks) return true;
    struct payload *sum = layout_join(&trainer_of(ring)->node.job->layout, ring->chunks);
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
    struct trainer *trainer = trainer_of(ring);
    struct host *host = trainer->node.host;
    const bool finite = descend(ring);
    ring->waiting_since_ns = NEVER;
    ring->hop = 0;
    if (ring->contributes)
        OBSERVE(host, OBS_APPLIED, .peer = trainer->node.id, .step = ring->version + 1,
                .serial = ring->computation.result.serial, .count = 1);
    ring->version++;
    if (trainer->node.job->total_steps > 0) ring->steps_done += ring->contributors;
    OBSERVE(host, OBS_UPDATED, .step = ring->version, .count = ring_size(ring));
    if (trainer->index == 0)
        node_snapshot(&trainer->node, ring->shard, 0, ring->version, SNAPSHOT_PERIODIC);
    /* Only trainer:0 says so, since it is its parameters that the run ends with. */
    if (!finite && trainer->index == 0) OBSERVE(host, OBS_DIVERGED, .step = ring->version);
    return finite || trainer->index > 0;
}

static bool take_awaited_chunk(struct ring *ring)
{
    size_t i = 0;
    while (i < ring->inbox.count && (ring->inbox.items[i].step != ring->version + 1 ||
                                     ring->inbox.items[i].hop != ring->hop))
        i++;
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
    const uint32_t hops = empty_hops(ring) + 2 * (ring_size(ring) - 1);
    while (ring->hop < hops) {
        if (!take_awaited_chunk(ring)) {
            trainer_note_blocked(trainer_of(ring), to_the_left(ring, 1));
            return false;
        }
        if (++ring->hop < hops) send_chunk(ring);
    }
    return update(ring);
}

static bool reduce(struct ring *ring, struct payload *gradient)
{
    const struct job *job = trainer_of(ring)->node.job;
    if (ring->chunks) {
        /* Weighted by rows, so that the sum can become the mean over all of them. */
        struct payload *own = ring->contributes ? gradient : job->model->initial;
        const uint32_t rows = ring->contributes ? own->batch_rows : 0;
        struct payload *weighted = payload_weighted_sum(&own, (const float[]){(float)rows}, 1);
        weighted->batch_rows = rows;
        for (uint32_t c = 0; c < ring_size(ring); c++)
            payload_replace(&ring->chunks[c], layout_cut(&job->layout, weighted, c, ALL_VARIABLES));
        payload_release(weighted);
    }
    ring->contributors = ring->contributes;
    if (ring_size(ring) > 1) send_chunk(ring);
    return circulate(ring);
}

static void computed(struct computation *computation)
{
    struct ring *ring = OWNER(computation, struct ring, computation);
    if (reduce(ring, computation->result.values)) begin_step(ring);
}

static bool has_steps_left(const struct ring *ring)
{
    const struct trainer *trainer = trainer_of(ring);
    const struct job *job = trainer->node.job;
    if (job_is_spent(job, ring->steps_done)) return false;
    if (ring_size(ring) == 1 || job_awaits_finished(job)) return ring->version < trainer->last_step;
    if (job->total_steps == 0) return ring->version < job->most_steps;
    return ring->version == 0 || ring->contributors > 0;
}

static void begin_step(struct ring *ring)
{
    struct trainer *trainer = trainer_of(ring);
    do {
        if (!has_steps_left(ring)) {
            if (job_is_spent(trainer->node.job, ring->steps_done))
                OBSERVE(trainer->node.host, OBS_SPENT);
            trainer_finish(trainer);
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

static void request(struct trainer *trainer, void *state, const struct message *chunk)
{
    struct ring *ring = state;
    host_reply(trainer->node.host, chunk, STATUS_OK);
    if (chunk->step <= ring->version ||
        (chunk->step == ring->version + 1 && chunk->hop < ring->hop))
        return;
    for (size_t i = 0; i < ring->inbox.count; i++)
        if (message_same_call(&ring->inbox.items[i], chunk)) return;
    payload_retain(chunk->payload);
    VECTOR_PUSH(ring->inbox, *chunk);
    if (ring->waiting_since_ns != NEVER && circulate(ring)) begin_step(ring);
}

static void wake(struct trainer *trainer, void *state)
{
    const struct ring *ring = state;
    struct host *host = trainer->node.host;
    const int64_t due_ns = time_add(ring->waiting_since_ns, trainer->node.job->barrier.timeout_ns);
    if (due_ns > host->now_ns) {
        host->wake_by(host, due_ns);
        return;
    }
    OBSERVE(host, OBS_TIMED_OUT, .point = AT_RING, .step = ring->version + 1,
            .peer = to_the_left(ring, 1), .since_ns = ring->waiting_since_ns);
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
    ring->waiting_since_ns = NEVER;
    if (trainer->node.incarnation > 0) { /* Its parameters and its part of the sum are gone. */
        trainer_give_up(trainer, &(struct message){.from = to_the_left(ring, 1),
                                                   .kind = MESSAGE_JOIN,
                                                   .status = STATUS_FAILED});
        return;
    }
    ring->shard = shard_create(&job->whole, 0, &job->optimizer);
    if (job->model->initial) ring->chunks = NEW_ARRAY(struct payload *, ring_size(ring));
    if (trainer->index == 0) node_snapshot(&trainer->node, ring->shard, 0, 0, SNAPSHOT_FIRST);
    begin_step(ring);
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
    if (trainer->index == 0 && ring->shard)
        node_snapshot(&trainer->node, ring->shard, 0, ring->version, SNAPSHOT_LAST);
}

static void stop(void *state)
{
    struct ring *ring = state;
    for (uint32_t c = 0; ring->chunks && c < ring_size(ring); c++) payload_release(ring->chunks[c]);
    for (size_t i = 0; i < ring->inbox.count; i++) payload_release(ring->inbox.items[i].payload);
    free(ring->chunks);
    free(ring->inbox.items);
    payload_release(ring->computation.result.values);
    shard_destroy(ring->shard);
}

static const struct trainer_mode ring_trainer = {
    sizeof(struct ring), resume, stop, request, wake, leave, dump_state};

const struct mode allreduce_mode = {
    .name = "allreduce",
    .trainer = &ring_trainer,
    .coupling = COUPLING_RING,
    .trainers_optimize = true,
    .bytes_per_trainer = 1000,
    .parameter_copies_per_trainer = 2.5,
};
