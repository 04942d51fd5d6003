#include "sim/engine/wall/courier.h"

#include "sim/engine/wire.h"
#include "src/base/fatal.h"
#include "src/base/fifo.h"

#include <limits.h>
#include <string.h>

enum { ENVELOPE_TAG = 2, FREIGHT_TAG };

/* Open MPI sends this much at once on any transport. So an envelope never waits for its sender,
 * and one receive can serve all ranks although some are slow or frozen. */
enum { ENVELOPE_MAX = 4000, ENCLOSED_MAX = 3072 };

/* An envelope is a stamp and then letters: each a heading, a body and what `carriage` says. */
enum carriage {
    CARRIAGE_NONE,
    CARRIAGE_ENCLOSED, /* The parcel's header and contents. */
    CARRIAGE_FREIGHT,  /* Its header. The contents are the pair's next message with FREIGHT_TAG. */
};

struct heading {
    uint8_t kind;
    uint8_t carriage;
};

struct held_letter {
    struct letter letter;
    const struct parcel *awaited;
};

struct correspondent {
    struct wire_writer envelope;
    bool is_due;      /* It is listed for the next flush. */
    struct fifo held; /* From it: a letter whose freight is under way, and those behind. */
    int64_t silence_ns;
};

/* What a pending request holds on to. */
struct transfer {
    void *envelope;
    struct parcel *parcel;
    uint32_t rank;
    bool is_incoming;
};

struct courier {
    struct ranks ranks;
    struct run_clock *clock;
    /* These go together. The first is the standing receive into `inbox`. */
    VECTOR(MPI_Request) requests;
    VECTOR(struct transfer) transfers;
    VECTOR(int) completed;
    VECTOR(MPI_Status) statuses;
    VECTOR(uint32_t) due;
    struct fifo arrived;
    char inbox[ENVELOPE_MAX];
    struct correspondent correspondents[];
};

static size_t body_size(enum letter_kind kind)
{
    switch (kind) {
    case LETTER_MESSAGE: return sizeof(struct event);
    case LETTER_OBSERVATION: return sizeof(struct observation);
    case LETTER_CALL: return sizeof(struct call);
    case LETTER_ANSWER: return sizeof(struct answer);
    default: return 0;
    }
}

static size_t contents_size(const struct parcel *parcel)
{
    return parcel_bytes(&parcel->shape) - offsetof(struct parcel, storage);
}

static MPI_Request *add_transfer(struct courier *courier, struct transfer transfer)
{
    VECTOR_PUSH(courier->transfers, transfer);
    VECTOR_PUSH(courier->requests, MPI_REQUEST_NULL);
    return &courier->requests.items[courier->requests.count - 1];
}

/* ---- Sending ---- */

static void seal(struct courier *courier, uint32_t to)
{
    struct wire_writer *envelope = &courier->correspondents[to].envelope;
    if (envelope->count == 0) return;
    const int64_t stamp_ns = run_clock_read(courier->clock);
    memcpy(envelope->items, &stamp_ns, sizeof stamp_ns);
    void *bytes = memory_copy(envelope->items, envelope->count, 1);
    MPI_Isend(bytes, (int)envelope->count, MPI_BYTE, (int)to, ENVELOPE_TAG, courier->ranks.comm,
              add_transfer(courier, (struct transfer){.envelope = bytes}));
    envelope->count = 0;
}

static void send_freight(struct courier *courier, uint32_t to, struct parcel *parcel)
{
    if (contents_size(parcel) > INT_MAX)
        fatal_environment("over 2 GB would cross between two ranks at once; use more servers");
    seal(courier, to);
    MPI_Isend(parcel->storage, (int)contents_size(parcel), MPI_BYTE, (int)to, FREIGHT_TAG,
              courier->ranks.comm,
              add_transfer(courier, (struct transfer){.parcel = parcel_retain(parcel)}));
}

void courier_send_later(struct courier *courier, struct letter *letter)
{
    struct parcel *parcel = letter_parcel(letter) ? *letter_parcel(letter) : NULL;
    struct heading heading = {(uint8_t)letter->kind, CARRIAGE_NONE};
    size_t enclosed = 0;
    if (parcel) {
        const bool fits = contents_size(parcel) <= ENCLOSED_MAX;
        heading.carriage = fits ? CARRIAGE_ENCLOSED : CARRIAGE_FREIGHT;
        enclosed = offsetof(struct parcel, storage) + (fits ? contents_size(parcel) : 0);
    }
    struct wire_writer *envelope = &courier->correspondents[letter->rank].envelope;
    if (envelope->count + sizeof heading + body_size(letter->kind) + enclosed > ENVELOPE_MAX)
        seal(courier, letter->rank);
    if (envelope->count == 0) wire_put(envelope, &(int64_t){0}, sizeof(int64_t));
    wire_put(envelope, &heading, sizeof heading);
    wire_put(envelope, &letter->event, body_size(letter->kind));
    wire_put(envelope, parcel, enclosed);
    if (heading.carriage == CARRIAGE_FREIGHT) send_freight(courier, letter->rank, parcel);
}

void courier_send(struct courier *courier, struct letter *letter)
{
    struct correspondent *to = &courier->correspondents[letter->rank];
    courier_send_later(courier, letter);
    if (!to->is_due) VECTOR_PUSH(courier->due, letter->rank);
    to->is_due = true;
}

void courier_flush(struct courier *courier)
{
    for (size_t i = 0; i < courier->due.count; i++) {
        seal(courier, courier->due.items[i]);
        courier->correspondents[courier->due.items[i]].is_due = false;
    }
    courier->due.count = 0;
}

/* ---- Receiving ---- */

static struct parcel *read_parcel(struct courier *courier, struct wire_reader *reader,
                                  uint32_t from, enum carriage carriage)
{
    if (carriage == CARRIAGE_NONE) return NULL;
    struct parcel header;
    ASSERT(wire_get(reader, &header, offsetof(struct parcel, storage)));
    struct parcel *parcel = parcel_new(header.shape);
    parcel->batch_rows = header.batch_rows;
    if (carriage == CARRIAGE_ENCLOSED)
        ASSERT(wire_get(reader, parcel->storage, contents_size(parcel)));
    else
        MPI_Irecv(parcel->storage, (int)contents_size(parcel), MPI_BYTE, (int)from, FREIGHT_TAG,
                  courier->ranks.comm,
                  add_transfer(courier, (struct transfer){NULL, parcel, from, true}));
    return parcel;
}

static void open_envelope(struct courier *courier, const MPI_Status *status)
{
    int size = 0;
    MPI_Get_count(status, MPI_BYTE, &size);
    const uint32_t from = (uint32_t)status->MPI_SOURCE;
    struct correspondent *sender = &courier->correspondents[from];
    struct wire_reader reader = {courier->inbox, (size_t)size};
    int64_t stamp_ns = 0;
    ASSERT(wire_get(&reader, &stamp_ns, sizeof stamp_ns));
    run_clock_hear(courier->clock, stamp_ns);
    sender->silence_ns = 0;
    for (struct heading heading; wire_get(&reader, &heading, sizeof heading);) {
        struct letter letter = {.kind = heading.kind, .rank = from};
        ASSERT(wire_get(&reader, &letter.event, body_size(letter.kind)));
        struct parcel *parcel = read_parcel(courier, &reader, from, heading.carriage);
        if (parcel) *letter_parcel(&letter) = parcel;
        const struct parcel *awaited = heading.carriage == CARRIAGE_FREIGHT ? parcel : NULL;
        if (awaited || sender->held.count > 0)
            fifo_push(&sender->held, &(struct held_letter){letter, awaited});
        else
            fifo_push(&courier->arrived, &letter);
    }
    MPI_Start(&courier->requests.items[0]);
}

static void release_held(struct courier *courier, struct fifo *held, const struct parcel *arrived)
{
    size_t at = 0;
    while (((struct held_letter *)fifo_at(held, at))->awaited != arrived) at++;
    ((struct held_letter *)fifo_at(held, at))->awaited = NULL;
    while (held->count > 0 && !((struct held_letter *)fifo_at(held, 0))->awaited) {
        struct held_letter first;
        fifo_pop(held, &first);
        fifo_push(&courier->arrived, &first.letter);
    }
}

static void complete(struct courier *courier, struct transfer transfer)
{
    free(transfer.envelope);
    if (transfer.is_incoming)
        release_held(courier, &courier->correspondents[transfer.rank].held, transfer.parcel);
    else
        parcel_release(transfer.parcel);
}

static void forget_completed(struct courier *courier)
{
    size_t kept = 1;
    for (size_t i = 1; i < courier->requests.count; i++) {
        if (courier->requests.items[i] == MPI_REQUEST_NULL) continue;
        courier->requests.items[kept] = courier->requests.items[i];
        courier->transfers.items[kept++] = courier->transfers.items[i];
    }
    courier->requests.count = courier->transfers.count = kept;
}

bool courier_poll(struct courier *courier)
{
    VECTOR_RESERVE(courier->completed, courier->requests.count);
    VECTOR_RESERVE(courier->statuses, courier->requests.count);
    int count = 0;
    MPI_Testsome((int)courier->requests.count, courier->requests.items, &count,
                 courier->completed.items, courier->statuses.items);
    for (int i = 0; i < count; i++) {
        const int index = courier->completed.items[i];
        if (index == 0)
            open_envelope(courier, &courier->statuses.items[i]);
        else
            complete(courier, courier->transfers.items[index]);
    }
    if (count > 0) forget_completed(courier);
    return count > 0;
}

bool courier_receive(struct courier *courier, struct letter *letter)
{
    return fifo_pop(&courier->arrived, letter);
}

bool courier_is_carrying(const struct courier *courier)
{
    return courier->requests.count > 1;
}

int64_t courier_count_silence(struct courier *courier, uint32_t rank)
{
    return courier->correspondents[rank].silence_ns += TICK_NS;
}

struct courier *courier_create(struct ranks ranks, struct run_clock *clock)
{
    struct courier *courier =
        memory_zeroed(1, sizeof *courier + ranks.count * sizeof(struct correspondent));
    courier->ranks = ranks;
    courier->clock = clock;
    courier->arrived = fifo_make(sizeof(struct letter), SIZE_MAX);
    for (uint32_t r = 0; r < ranks.count; r++)
        courier->correspondents[r].held = fifo_make(sizeof(struct held_letter), SIZE_MAX);
    MPI_Recv_init(courier->inbox, ENVELOPE_MAX, MPI_BYTE, MPI_ANY_SOURCE, ENVELOPE_TAG, ranks.comm,
                  add_transfer(courier, (struct transfer){0}));
    MPI_Start(&courier->requests.items[0]);
    return courier;
}

void courier_destroy(struct courier *courier)
{
    while (courier_is_carrying(courier)) courier_poll(courier);
    ASSERT(courier->arrived.count == 0);
    MPI_Cancel(&courier->requests.items[0]);
    MPI_Wait(&courier->requests.items[0], MPI_STATUS_IGNORE);
    MPI_Request_free(&courier->requests.items[0]);
    for (uint32_t r = 0; r < courier->ranks.count; r++) {
        free(courier->correspondents[r].envelope.items);
        fifo_free(&courier->correspondents[r].held);
    }
    fifo_free(&courier->arrived);
    free(courier->requests.items);
    free(courier->transfers.items);
    free(courier->completed.items);
    free(courier->statuses.items);
    free(courier->due.items);
    free(courier);
}
