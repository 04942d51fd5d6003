/* Rank 1 runs the whole world, and rank 0 only reads its observations: the checks, the digest and
 * the record are nearly half of the work of a run that has no arithmetic. */
#include "sim/engine/engine.h"
#include "sim/engine/wire.h"
#include "src/base/fatal.h"

#include <limits.h>

enum { SINK_RANK, WORLD_RANK };
enum { BATCH_BYTES = 64 * 1024, BATCHES_IN_FLIGHT = 4 };
enum pipeline_tag { TAG_PLAIN = 1, TAG_WITH_PAYLOAD, TAG_CLOSE, TAG_TOTALS, TAG_STOP };

struct remote_sink {
    struct sink base;
    const struct engine_run *run;
    struct wire_writer batches[BATCHES_IN_FLIGHT];
    MPI_Request sends[BATCHES_IN_FLIGHT];
    size_t open; /* The batch that is being filled. */
};

static struct wire_writer *open_batch(struct remote_sink *self)
{
    return &self->batches[self->open];
}

static void send_batch(struct remote_sink *self, enum pipeline_tag tag)
{
    const struct wire_writer *batch = open_batch(self);
    if (batch->count == 0) return;
    ASSERT(batch->count <= INT_MAX);
    /* Synchronous, so that batches cannot pile up inside rank 0's MPI. */
    MPI_Issend(batch->items, (int)batch->count, MPI_BYTE, SINK_RANK, (int)tag,
               self->run->ranks.comm, &self->sends[self->open]);
    self->open = (self->open + 1) % BATCHES_IN_FLIGHT;
    MPI_Wait(&self->sends[self->open], MPI_STATUS_IGNORE);
    open_batch(self)->count = 0;
}

static void send_alone(struct remote_sink *self, enum pipeline_tag tag, const void *bytes,
                       size_t size)
{
    send_batch(self, TAG_PLAIN);
    wire_put(open_batch(self), bytes, size);
    send_batch(self, tag);
}

static void take(struct sink *sink, const struct observation *observations, size_t count)
{
    struct remote_sink *self = OWNER(sink, struct remote_sink, base);
    size_t first = 0;
    for (size_t i = 0; i < count; i++) {
        if (!observation_has_payload(&observations[i])) continue;
        wire_put(open_batch(self), &observations[first], (i - first) * sizeof *observations);
        send_batch(self, TAG_PLAIN);
        wire_put_observation(open_batch(self), &observations[i]);
        send_batch(self, TAG_WITH_PAYLOAD);
        observation_release(&observations[i]);
        first = i + 1;
    }
    if (first < count)
        wire_put(open_batch(self), &observations[first], (count - first) * sizeof *observations);
    if (open_batch(self)->count >= BATCH_BYTES) send_batch(self, TAG_PLAIN);
}

static void close_stream(struct sink *sink, struct verdict verdict)
{
    send_alone(OWNER(sink, struct remote_sink, base), TAG_CLOSE, &verdict, sizeof verdict);
}

static bool should_stop(void *context)
{
    const struct engine_run *run = context;
    int is_asked = 0;
    MPI_Iprobe(SINK_RANK, TAG_STOP, run->ranks.comm, &is_asked, MPI_STATUS_IGNORE);
    return is_asked || (run->should_stop && run->should_stop(run->stop_context));
}

static void run_world(struct engine_run *run)
{
    struct remote_sink sink = {{take, close_stream}, run};
    for (size_t i = 0; i < BATCHES_IN_FLIGHT; i++) sink.sends[i] = MPI_REQUEST_NULL;
    struct engine_run alone = {run->world, RANKS_ALONE, &sink.base, should_stop, run};
    virtual_engine_run(&alone);
    send_alone(&sink, TAG_TOTALS, &alone.messages, sizeof alone.messages);
    MPI_Waitall(BATCHES_IN_FLIGHT, sink.sends, MPI_STATUSES_IGNORE);
    for (size_t i = 0; i < BATCHES_IN_FLIGHT; i++) free(sink.batches[i].items);
    MPI_Recv(NULL, 0, MPI_BYTE, SINK_RANK, TAG_STOP, run->ranks.comm, MPI_STATUS_IGNORE);
}

static void feed(struct engine_run *run, enum pipeline_tag tag, struct wire_reader reader)
{
    struct observation observation;
    if (tag == TAG_PLAIN) {
        run->sink->take(run->sink, (const void *)reader.bytes, reader.left / sizeof observation);
    } else if (tag == TAG_WITH_PAYLOAD) {
        ASSERT(wire_get_observation(&reader, &observation));
        run->sink->take(run->sink, &observation, 1);
    } else if (tag == TAG_CLOSE) {
        ASSERT(wire_get(&reader, &run->verdict, sizeof run->verdict));
        run->sink->close(run->sink, run->verdict);
    } else {
        ASSERT(tag == TAG_TOTALS && wire_get(&reader, &run->messages, sizeof run->messages));
    }
}

/* It sends one TAG_STOP: early to end the run, or else when the run has ended. */
static void run_sink(struct engine_run *run)
{
    struct wire_writer inbox = {0};
    MPI_Request stop = MPI_REQUEST_NULL;
    for (MPI_Status status = {0}; status.MPI_TAG != TAG_TOTALS;) {
        const struct wire_reader reader =
            wire_receive(&inbox, WORLD_RANK, run->ranks.comm, &status);
        feed(run, (enum pipeline_tag)status.MPI_TAG, reader);
        const bool wants_stop = run->should_stop && run->should_stop(run->stop_context);
        if (stop == MPI_REQUEST_NULL && (wants_stop || status.MPI_TAG == TAG_TOTALS))
            MPI_Isend(NULL, 0, MPI_BYTE, WORLD_RANK, TAG_STOP, run->ranks.comm, &stop);
    }
    MPI_Wait(&stop, MPI_STATUS_IGNORE);
    free(inbox.items);
}

void pipeline_engine_run(struct engine_run *run)
{
    ASSERT(run->ranks.count == 2 && !run->violation_count);
    (run->ranks.rank == WORLD_RANK ? run_world : run_sink)(run);
}
