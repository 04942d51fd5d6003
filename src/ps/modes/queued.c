/* async with a communicator: threads compute on whatever parameters came last and put gradients in
 * the queues, while pushes and pulls go on beside them. Only sparse rows are pulled in step. */
#include "src/base/fifo.h"
#include "src/ps/trainer/communicator.h"
#include "src/ps/trainer/computation.h"

struct thread {
    struct queued *queued;
    struct computation computation;
    struct exchange rows;
    uint32_t step;
};

struct queued {
    struct communicator_owner owner;
    struct communicator *communicator;
    struct exchange receiver; /* Its values are the dense parameters. */
    uint32_t version;         /* Of those values. */
    uint32_t sent_since_pull;
    uint32_t steps_taken;
    uint32_t busy_threads;
    struct fifo putting; /* Of struct thread *, in the order of their puts. */
    struct thread *threads;
};

static const struct job *job_of(const struct queued *queued)
{
    return queued->receiver.trainer->node.job;
}

static void computed(struct computation *computation)
{
    struct thread *thread = OWNER(computation, struct thread, computation);
    fifo_push(&thread->queued->putting, &thread);
    communicator_put(thread->queued->communicator, &computation->result);
}

static void compute(struct exchange *rows)
{
    struct thread *thread = OWNER(rows, struct thread, rows);
    const struct queued *queued = thread->queued;
    computation_start(&thread->computation, thread->step,
                      (struct parameters){queued->receiver.values, rows->values, queued->version},
                      computed);
}

static void take_next_step(struct thread *thread)
{
    struct queued *queued = thread->queued;
    struct trainer *trainer = queued->receiver.trainer;
    if (queued->steps_taken >= trainer->last_step) {
        if (--queued->busy_threads == 0) communicator_flush(queued->communicator);
        return;
    }
    thread->step = ++queued->steps_taken;
    struct pull rows = computation_pull(trainer, thread->step, 1);
    rows.scope = PULL_ROWS_ONLY;
    if (rows.ids || job_of(queued)->layout.pretend_rows)
        exchange_pull(&thread->rows, rows, compute);
    else
        compute(&thread->rows);
}

static void accepted(struct communicator_owner *owner)
{
    struct thread *thread = NULL;
    fifo_pop(&OWNER(owner, struct queued, owner)->putting, &thread);
    take_next_step(thread);
}

static void received(struct exchange *receiver);

static void pull_if_due(struct queued *queued)
{
    const struct job *job = job_of(queued);
    const uint32_t due =
        job->communicator.independent_pull ? job->communicator.sends_before_pull : 1;
    if (queued->receiver.awaited > 0 || queued->sent_since_pull < due) return;
    queued->sent_since_pull = 0;
    exchange_pull(&queued->receiver, (struct pull){0}, received);
}

static void received(struct exchange *receiver)
{
    struct queued *queued = OWNER(receiver, struct queued, receiver);
    queued->version = receiver->version;
    if (job_of(queued)->communicator.independent_pull)
        pull_if_due(queued);
    else
        communicator_resume(queued->communicator);
}

static bool sent(struct communicator_owner *owner, uint32_t count)
{
    struct queued *queued = OWNER(owner, struct queued, owner);
    queued->sent_since_pull += count;
    pull_if_due(queued);
    return job_of(queued)->communicator.independent_pull;
}

static void flushed(struct communicator_owner *owner)
{
    trainer_finish(OWNER(owner, struct queued, owner)->receiver.trainer);
}

static void start_threads(struct exchange *receiver)
{
    struct queued *queued = OWNER(receiver, struct queued, receiver);
    const uint32_t count = job_of(queued)->threads;
    queued->version = receiver->version;
    receiver->in_background = true;
    queued->busy_threads = count;
    for (uint32_t i = 0; i < count; i++) take_next_step(&queued->threads[i]);
}

static void resume(struct trainer *trainer, void *state, uint32_t step, uint32_t version)
{
    (void)version;
    struct queued *queued = state;
    const uint32_t count = trainer->node.job->threads;
    queued->owner = (struct communicator_owner){accepted, sent, flushed};
    queued->communicator = communicator_create(trainer, &queued->owner);
    queued->receiver.trainer = trainer;
    queued->steps_taken = step;
    queued->putting = fifo_make(sizeof(struct thread *), count);
    queued->threads = NEW_ARRAY(struct thread, count);
    for (uint32_t i = 0; i < count; i++)
        queued->threads[i] = (struct thread){
            .queued = queued, .computation.trainer = trainer, .rows.trainer = trainer};
    exchange_pull(&queued->receiver, (struct pull){0}, start_threads);
}

static void wake(struct trainer *trainer, void *state)
{
    (void)trainer;
    communicator_wake(((struct queued *)state)->communicator);
}

/* Work on the trainer is dropped; what is with a heter or in the queues is seen through. */
static void leave(struct trainer *trainer, void *state)
{
    struct queued *queued = state;
    for (uint32_t i = 0; trainer->has_state && i < trainer->node.job->threads; i++) {
        struct thread *thread = &queued->threads[i];
        if (!thread->computation.then || thread->computation.pipeline) continue;
        computation_cancel(&thread->computation);
        take_next_step(thread);
    }
}

static void stop(void *state)
{
    struct queued *queued = state;
    for (uint32_t i = 0; i < job_of(queued)->threads; i++) {
        exchange_free(&queued->threads[i].rows);
        payload_release(queued->threads[i].computation.result.values);
    }
    free(queued->threads);
    fifo_free(&queued->putting);
    exchange_free(&queued->receiver);
    communicator_destroy(queued->communicator);
}

const struct trainer_mode queued_trainer = {
    .size = sizeof(struct queued), .resume = resume, .stop = stop, .wake = wake, .leave = leave};
