#include "sim/engine/wall/scribe.h"

#include "sim/engine/wall/workers.h"
#include "sim/observe/observer.h"
#include "src/base/duration.h"

#include <stdatomic.h>

enum { BACKLOG_BATCHES = 1024, BACKLOG_BYTES = 256 << 20 };

struct batch {
    struct task task;
    struct scribe *scribe;
    VECTOR(struct observation) observations;
    size_t bytes;
    struct verdict verdict; /* Unless it is open, the observer is closed with it. */
};

struct scribe {
    const struct engine_run *run;
    struct workers *thread;
    struct batch *open;
    size_t backlog_batches;
    size_t backlog_bytes;
    atomic_bool wants_stop;
};

static void write_down(struct task *task)
{
    const struct batch *batch = OWNER(task, struct batch, task);
    const struct engine_run *run = batch->scribe->run;
    if (batch->observations.count > 0)
        observer_take(run->observer, batch->observations.items, batch->observations.count);
    if (batch->verdict.outcome != OUTCOME_OPEN) observer_close(run->observer, batch->verdict);
    if (run->should_stop && run->should_stop(run->stop_context)) batch->scribe->wants_stop = true;
}

static void open_batch(struct scribe *scribe)
{
    scribe->open = NEW(struct batch);
    *scribe->open = (struct batch){.task.run = write_down, .scribe = scribe};
}

static void collect(struct scribe *scribe)
{
    for (struct errand errand; workers_collect(scribe->thread, &errand);) {
        struct batch *batch = errand.ticket;
        scribe->backlog_batches--;
        scribe->backlog_bytes -= batch->bytes;
        free(batch->observations.items);
        free(batch);
    }
}

static void await_progress(struct scribe *scribe)
{
    workers_wait(scribe->thread, SECOND);
    collect(scribe);
}

struct scribe *scribe_create(const struct engine_run *run)
{
    struct scribe *scribe = NEW(struct scribe);
    scribe->run = run;
    scribe->thread = workers_create(1, BACKLOG_BATCHES);
    open_batch(scribe);
    return scribe;
}

void scribe_destroy(struct scribe *scribe)
{
    scribe_hand_over(scribe);
    while (scribe->backlog_batches > 0) await_progress(scribe);
    workers_stop(scribe->thread);
    workers_destroy(scribe->thread);
    free(scribe->open);
    free(scribe);
}

void scribe_add(struct scribe *scribe, const struct observation *observation)
{
    struct batch *batch = scribe->open;
    struct observation added = *observation;
    batch->bytes += sizeof added;
    if (added.kind == OBS_SNAPSHOT && added.parcel) {
        batch->bytes += parcel_bytes(&added.parcel->shape);
        /* Two threads cannot count references to one parcel. */
        if (added.parcel->references > 1) parcel_replace(&added.parcel, parcel_clone(added.parcel));
    }
    VECTOR_PUSH(batch->observations, added);
}

void scribe_hand_over(struct scribe *scribe)
{
    struct batch *batch = scribe->open;
    collect(scribe);
    while (scribe->backlog_bytes > BACKLOG_BYTES ||
           !workers_give(scribe->thread, (struct errand){&batch->task, batch}))
        await_progress(scribe);
    scribe->backlog_batches++;
    scribe->backlog_bytes += batch->bytes;
    open_batch(scribe);
}

void scribe_close(struct scribe *scribe, struct verdict verdict)
{
    scribe->open->verdict = verdict;
    scribe_hand_over(scribe);
}

bool scribe_wants_stop(const struct scribe *scribe)
{
    return scribe->wants_stop;
}
