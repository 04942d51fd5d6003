#include "sim/engine/wall/observer_thread.h"

#include "sim/engine/wall/workers.h"
#include "src/base/duration.h"

#include <stdatomic.h>

enum { BACKLOG_BATCHES = 1024, BACKLOG_BYTES = 256 << 20 };

struct observation_batch {
    struct task task;
    struct observer_thread *observer_thread;
    VECTOR(struct observation) observations;
    size_t bytes;
    struct verdict verdict; /* Unless it is open, the observer is closed with it. */
};

struct observer_thread {
    const struct engine_run *run;
    struct workers *thread;
    struct observation_batch *open;
    size_t backlog_batches;
    size_t backlog_bytes;
    atomic_bool wants_stop;
};

static void feed_observer(struct task *task)
{
    const struct observation_batch *batch = OWNER(task, struct observation_batch, task);
    const struct engine_run *run = batch->observer_thread->run;
    if (batch->observations.count > 0)
        run->sink->take(run->sink, batch->observations.items, batch->observations.count);
    if (batch->verdict.outcome != OUTCOME_OPEN) run->sink->close(run->sink, batch->verdict);
    if (run->should_stop && run->should_stop(run->stop_context))
        batch->observer_thread->wants_stop = true;
}

static void open_batch(struct observer_thread *observer_thread)
{
    observer_thread->open = NEW(struct observation_batch);
    *observer_thread->open =
        (struct observation_batch){.task.run = feed_observer, .observer_thread = observer_thread};
}

static void collect(struct observer_thread *observer_thread)
{
    for (struct work_item work_item; workers_collect(observer_thread->thread, &work_item);) {
        struct observation_batch *batch = work_item.ticket;
        observer_thread->backlog_batches--;
        observer_thread->backlog_bytes -= batch->bytes;
        free(batch->observations.items);
        free(batch);
    }
}

static void await_progress(struct observer_thread *observer_thread)
{
    workers_wait(observer_thread->thread, SECOND);
    collect(observer_thread);
}

struct observer_thread *observer_thread_create(const struct engine_run *run)
{
    struct observer_thread *observer_thread = NEW(struct observer_thread);
    observer_thread->run = run;
    observer_thread->thread = workers_create(1, BACKLOG_BATCHES);
    open_batch(observer_thread);
    return observer_thread;
}

void observer_thread_destroy(struct observer_thread *observer_thread)
{
    observer_thread_hand_over(observer_thread);
    while (observer_thread->backlog_batches > 0) await_progress(observer_thread);
    workers_stop(observer_thread->thread);
    workers_destroy(observer_thread->thread);
    free(observer_thread->open);
    free(observer_thread);
}

void observer_thread_add(struct observer_thread *observer_thread,
                         const struct observation *observation)
{
    struct observation_batch *batch = observer_thread->open;
    struct observation added = *observation;
    batch->bytes += sizeof added;
    if (observation_has_payload(&added) && added.payload) {
        batch->bytes += payload_bytes(&added.payload->shape);
        /* Two threads cannot count references to one payload. */
        if (added.payload->references > 1)
            payload_replace(&added.payload, payload_clone(added.payload));
    }
    VECTOR_PUSH(batch->observations, added);
}

void observer_thread_hand_over(struct observer_thread *observer_thread)
{
    struct observation_batch *batch = observer_thread->open;
    collect(observer_thread);
    while (observer_thread->backlog_bytes > BACKLOG_BYTES ||
           !workers_give(observer_thread->thread, (struct work_item){&batch->task, batch}))
        await_progress(observer_thread);
    observer_thread->backlog_batches++;
    observer_thread->backlog_bytes += batch->bytes;
    open_batch(observer_thread);
}

void observer_thread_close(struct observer_thread *observer_thread, struct verdict verdict)
{
    observer_thread->open->verdict = verdict;
    observer_thread_hand_over(observer_thread);
}

bool observer_thread_wants_stop(const struct observer_thread *observer_thread)
{
    return observer_thread->wants_stop;
}
