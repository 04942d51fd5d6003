#include "src/ps/trainer/communicator.h"

#include "src/base/duration.h"
#include "src/base/fifo.h"
#include "src/model/payload_sum.h"

/* How long Paddle's sender sleeps on an empty queue. */
static const int64_t IDLE_SLEEP_NS = 10 * MILLISECOND;

struct sender {
    struct communicator *communicator;
    struct exchange push;
    struct fifo queue;               /* Of struct gradient. */
    VECTOR(struct payload *) merged; /* Popped, and not sent yet. */
    struct gradient total;
    int64_t sends_by_ns; /* When it stops waiting for more to merge. */
    bool is_busy;
};

struct communicator {
    struct trainer *trainer;
    struct communicator_owner *owner;
    struct fifo blocked; /* Of struct gradient: puts that wait for room, one per thread at most. */
    uint32_t transfers;
    uint32_t next_sender; /* Whose turn it is for a thread of the pool. */
    bool is_flushing;
    bool is_pumping;
    uint32_t sender_count;
    struct sender senders[];
};

static void pump(struct communicator *communicator);

static void pushed(struct exchange *push)
{
    struct sender *sender = OWNER(push, struct sender, push);
    struct communicator *communicator = sender->communicator;
    struct communicator_owner *owner = communicator->owner;
    const uint32_t count = sender->total.count;
    communicator->transfers--;
    sender->total = (struct gradient){0};
    sender->is_busy = sender == communicator->senders && owner->sent && !owner->sent(owner, count);
    pump(communicator);
}

static struct payload *merge_part(const struct sender *sender, uint32_t server, uint32_t variable)
{
    const struct job *job = sender->communicator->trainer->node.job;
    const size_t count = sender->merged.count;
    struct payload **parts = NEW_UNSET(struct payload *, count);
    float *weights = NEW_UNSET(float, count);
    for (size_t i = 0; i < count; i++) {
        parts[i] = layout_cut(&job->layout, sender->merged.items[i], server, variable);
        weights[i] = job->communicator.merge == MERGE_SUM ? 1 : 1 / (float)count;
    }
    struct payload *merged = payload_weighted_sum(parts, weights, count);
    for (size_t i = 0; i < count; i++) payload_release(parts[i]);
    free(weights);
    free(parts);
    return merged;
}

static void forget_merged(struct sender *sender)
{
    while (sender->merged.count > 0) payload_release(sender->merged.items[--sender->merged.count]);
}

static void send(struct sender *sender, uint32_t variable)
{
    const struct layout *layout = &sender->communicator->trainer->node.job->layout;
    sender->is_busy = true;
    sender->communicator->transfers++;
    for (uint32_t s = 0; s < layout->shard_count; s++)
        if (variable == 0 || layout_holds(layout, s, variable))
            exchange_push_part(&sender->push, &sender->total, s, variable,
                               merge_part(sender, s, variable), pushed);
    forget_merged(sender);
}

static void pop_what_fits(struct sender *sender)
{
    const struct node *node = &sender->communicator->trainer->node;
    struct gradient gradient;
    while (!sender->is_busy && sender->merged.count < node->job->communicator.max_merge &&
           fifo_pop(&sender->queue, &gradient)) {
        VECTOR_PUSH(sender->merged, gradient.values);
        gradient_include(&sender->total, &gradient);
        sender->sends_by_ns =
            node->host->now_ns + node->job->communicator.wait_times * IDLE_SLEEP_NS;
    }
}

static bool admit_blocked(struct communicator *communicator)
{
    for (uint32_t v = 0; v < communicator->sender_count; v++)
        pop_what_fits(&communicator->senders[v]);
    for (uint32_t v = 0; v < communicator->sender_count; v++)
        if (fifo_is_full(&communicator->senders[v].queue)) return false;
    struct gradient gradient;
    if (!fifo_pop(&communicator->blocked, &gradient)) return false;
    for (uint32_t v = 0; v < communicator->sender_count; v++) {
        payload_retain(gradient.values);
        fifo_push(&communicator->senders[v].queue, &gradient);
    }
    payload_release(gradient.values);
    communicator->owner->accepted(communicator->owner);
    return true;
}

static void start_transfers(struct communicator *communicator)
{
    const struct node *node = &communicator->trainer->node;
    const uint32_t first = communicator->next_sender;
    for (uint32_t i = 0; i < communicator->sender_count; i++) {
        const uint32_t variable = (first + i) % communicator->sender_count;
        struct sender *sender = &communicator->senders[variable];
        if (sender->merged.count == 0) continue;
        if (sender->merged.count < node->job->communicator.max_merge &&
            node->host->now_ns < sender->sends_by_ns && !communicator->is_flushing) {
            node->host->wake_by(node->host, sender->sends_by_ns);
        } else if (communicator->transfers < node->job->communicator.pool_size) {
            send(sender, variable);
            communicator->next_sender = variable + 1;
        }
    }
}

static void note_blocked(struct communicator *communicator)
{
    struct trainer *trainer = communicator->trainer;
    for (uint32_t v = 0; v < communicator->sender_count; v++) {
        const struct message *push = rpc_oldest(&trainer->rpc, &communicator->senders[v].push);
        if (!push) continue;
        trainer_note_wait(trainer, push);
        return;
    }
    trainer_note_blocked(trainer, COORDINATOR);
}

/* Does all that can be done now. The owner's calls from inside `accepted` join the same pass. */
static void pump(struct communicator *communicator)
{
    if (communicator->is_pumping) return;
    communicator->is_pumping = true;
    while (admit_blocked(communicator)) {
    }
    start_transfers(communicator);
    communicator->is_pumping = false;

    bool is_idle = communicator->blocked.count == 0;
    for (uint32_t v = 0; v < communicator->sender_count; v++)
        is_idle &= !communicator->senders[v].is_busy && communicator->senders[v].merged.count == 0;
    if (communicator->is_flushing && is_idle) {
        communicator->is_flushing = false;
        communicator->owner->flushed(communicator->owner);
    } else if (communicator->is_flushing || communicator->blocked.count > 0) {
        note_blocked(communicator);
    }
}

void communicator_put(struct communicator *communicator, const struct gradient *gradient)
{
    payload_retain(gradient->values);
    fifo_push(&communicator->blocked, gradient);
    pump(communicator);
}

void communicator_flush(struct communicator *communicator)
{
    communicator->is_flushing = true;
    pump(communicator);
}

void communicator_resume(struct communicator *communicator)
{
    communicator->senders[0].is_busy = false;
    pump(communicator);
}

void communicator_wake(struct communicator *communicator)
{
    start_transfers(communicator);
}

struct communicator *communicator_create(struct trainer *trainer, struct communicator_owner *owner)
{
    const struct job *job = trainer->node.job;
    const uint32_t count = MAX(1, job->model->variable_count + (job->model->embedding > 0));
    struct communicator *communicator =
        memory_zeroed(1, sizeof *communicator + count * sizeof(struct sender));
    communicator->trainer = trainer;
    communicator->owner = owner;
    communicator->blocked = fifo_make(sizeof(struct gradient), job->threads);
    communicator->sender_count = count;
    for (uint32_t v = 0; v < count; v++)
        communicator->senders[v] = (struct sender){
            .communicator = communicator,
            .push = {.trainer = trainer, .in_background = true},
            .queue = fifo_make(sizeof(struct gradient), job->communicator.queue_size)};
    return communicator;
}

static void free_gradients(struct fifo *queue)
{
    for (struct gradient gradient; fifo_pop(queue, &gradient);) payload_release(gradient.values);
    fifo_free(queue);
}

void communicator_destroy(struct communicator *communicator)
{
    if (!communicator) return;
    for (uint32_t v = 0; v < communicator->sender_count; v++) {
        free_gradients(&communicator->senders[v].queue);
        forget_merged(&communicator->senders[v]);
        free(communicator->senders[v].merged.items);
    }
    free_gradients(&communicator->blocked);
    free(communicator);
}
