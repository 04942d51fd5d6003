#include "sim/engine/wall/transport.h"

#include "sim/engine/wire.h"
#include "src/base/fatal.h"
#include "src/base/fifo.h"

#include <limits.h>
#include <string.h>

enum { PACKET_TAG = 2, BULK_TAG };

/* Open MPI sends this much at once on any transport. So a packet never waits for its sender,
 * and one receive can serve all ranks although some are slow or frozen. */
enum { PACKET_MAX = 4000, ENCLOSED_MAX = 3072 };

/* A packet is a stamp and then frames: each a frame_header, a body and what `payload_mode` says. */
enum payload_mode {
    PAYLOAD_MODE_NONE,
    PAYLOAD_MODE_ENCLOSED, /* The payload's header and contents. */
    PAYLOAD_MODE_BULK,     /* Its header. The contents are the pair's next message with BULK_TAG. */
};

struct frame_header {
    uint8_t kind;
    uint8_t payload_mode;
};

struct held_frame {
    struct frame frame;
    const struct payload *awaited;
};

struct connection {
    struct wire_writer packet;
    bool is_due;      /* It is listed for the next flush. */
    struct fifo held; /* From it: a frame whose bulk is under way, and those behind. */
    int64_t silence_ns;
};

/* What a pending request holds on to. */
struct transfer {
    void *packet;
    struct payload *payload;
    uint32_t rank;
    bool is_incoming;
};

struct transport {
    struct ranks ranks;
    struct run_clock *clock;
    /* These go together. The first is the standing receive into `inbox`. */
    VECTOR(MPI_Request) requests;
    VECTOR(struct transfer) transfers;
    VECTOR(int) completed;
    VECTOR(MPI_Status) statuses;
    VECTOR(uint32_t) due;
    struct fifo arrived;
    char inbox[PACKET_MAX];
    struct connection connections[];
};

static size_t body_size(enum frame_kind kind)
{
    switch (kind) {
    case FRAME_MESSAGE: return sizeof(struct event);
    case FRAME_OBSERVATION: return sizeof(struct observation);
    case FRAME_STATUS_REQUEST: return sizeof(struct status_request);
    case FRAME_STATUS: return sizeof(struct rank_status);
    default: return 0;
    }
}

static size_t contents_size(const struct payload *payload)
{
    return payload_bytes(&payload->shape) - offsetof(struct payload, storage);
}

static MPI_Request *add_transfer(struct transport *transport, struct transfer transfer)
{
    VECTOR_PUSH(transport->transfers, transfer);
    VECTOR_PUSH(transport->requests, MPI_REQUEST_NULL);
    return &transport->requests.items[transport->requests.count - 1];
}

/* ---- Sending ---- */

static void seal(struct transport *transport, uint32_t to)
{
    struct wire_writer *packet = &transport->connections[to].packet;
    if (packet->count == 0) return;
    const int64_t stamp_ns = run_clock_read(transport->clock);
    memcpy(packet->items, &stamp_ns, sizeof stamp_ns);
    ASSERT(packet->count <= PACKET_MAX);
    void *bytes = memory_copy(packet->items, packet->count, 1);
    MPI_Isend(bytes, (int)packet->count, MPI_BYTE, (int)to, PACKET_TAG, transport->ranks.comm,
              add_transfer(transport, (struct transfer){.packet = bytes}));
    packet->count = 0;
}

static void send_bulk(struct transport *transport, uint32_t to, struct payload *payload)
{
    if (contents_size(payload) > INT_MAX)
        fatal_environment("over 2 GB would cross between two ranks at once; use more servers");
    seal(transport, to);
    MPI_Isend(payload->storage, (int)contents_size(payload), MPI_BYTE, (int)to, BULK_TAG,
              transport->ranks.comm,
              add_transfer(transport, (struct transfer){.payload = payload_retain(payload)}));
}

void transport_send_later(struct transport *transport, struct frame *frame)
{
    struct payload *payload = frame_payload(frame) ? *frame_payload(frame) : NULL;
    struct frame_header frame_header = {(uint8_t)frame->kind, PAYLOAD_MODE_NONE};
    size_t enclosed = 0;
    if (payload) {
        const bool fits = contents_size(payload) <= ENCLOSED_MAX;
        frame_header.payload_mode = fits ? PAYLOAD_MODE_ENCLOSED : PAYLOAD_MODE_BULK;
        enclosed = offsetof(struct payload, storage) + (fits ? contents_size(payload) : 0);
    }
    struct wire_writer *packet = &transport->connections[frame->rank].packet;
    if (packet->count + sizeof frame_header + body_size(frame->kind) + enclosed > PACKET_MAX)
        seal(transport, frame->rank);
    if (packet->count == 0) wire_put(packet, &(int64_t){0}, sizeof(int64_t));
    wire_put(packet, &frame_header, sizeof frame_header);
    wire_put(packet, &frame->event, body_size(frame->kind));
    wire_put(packet, payload, enclosed);
    if (frame_header.payload_mode == PAYLOAD_MODE_BULK) send_bulk(transport, frame->rank, payload);
}

void transport_send(struct transport *transport, struct frame *frame)
{
    struct connection *to = &transport->connections[frame->rank];
    transport_send_later(transport, frame);
    if (!to->is_due) VECTOR_PUSH(transport->due, frame->rank);
    to->is_due = true;
}

void transport_flush(struct transport *transport)
{
    for (size_t i = 0; i < transport->due.count; i++) {
        seal(transport, transport->due.items[i]);
        transport->connections[transport->due.items[i]].is_due = false;
    }
    transport->due.count = 0;
}

/* ---- Receiving ---- */

static struct payload *read_payload(struct transport *transport, struct wire_reader *reader,
                                    uint32_t from, enum payload_mode payload_mode)
{
    if (payload_mode == PAYLOAD_MODE_NONE) return NULL;
    struct payload header;
    ASSERT(wire_get(reader, &header, offsetof(struct payload, storage)));
    struct payload *payload = payload_new(header.shape);
    payload->batch_rows = header.batch_rows;
    if (payload_mode == PAYLOAD_MODE_ENCLOSED)
        ASSERT(wire_get(reader, payload->storage, contents_size(payload)));
    else
        MPI_Irecv(payload->storage, (int)contents_size(payload), MPI_BYTE, (int)from, BULK_TAG,
                  transport->ranks.comm,
                  add_transfer(transport, (struct transfer){NULL, payload, from, true}));
    return payload;
}

static void open_packet(struct transport *transport, const MPI_Status *status)
{
    int size = 0;
    MPI_Get_count(status, MPI_BYTE, &size);
    const uint32_t from = (uint32_t)status->MPI_SOURCE;
    struct connection *sender = &transport->connections[from];
    struct wire_reader reader = {transport->inbox, (size_t)size};
    int64_t stamp_ns = 0;
    ASSERT(wire_get(&reader, &stamp_ns, sizeof stamp_ns));
    run_clock_hear(transport->clock, stamp_ns);
    sender->silence_ns = 0;
    for (struct frame_header frame_header; wire_get(&reader, &frame_header, sizeof frame_header);) {
        struct frame frame = {.kind = frame_header.kind, .rank = from};
        ASSERT(wire_get(&reader, &frame.event, body_size(frame.kind)));
        struct payload *payload = read_payload(transport, &reader, from, frame_header.payload_mode);
        if (payload) *frame_payload(&frame) = payload;
        const struct payload *awaited =
            frame_header.payload_mode == PAYLOAD_MODE_BULK ? payload : NULL;
        if (awaited || sender->held.count > 0)
            fifo_push(&sender->held, &(struct held_frame){frame, awaited});
        else
            fifo_push(&transport->arrived, &frame);
    }
    MPI_Start(&transport->requests.items[0]);
}

static void release_held(struct transport *transport, struct fifo *held,
                         const struct payload *arrived)
{
    size_t at = 0;
    while (((struct held_frame *)fifo_at(held, at))->awaited != arrived) at++;
    ((struct held_frame *)fifo_at(held, at))->awaited = NULL;
    while (held->count > 0 && !((struct held_frame *)fifo_at(held, 0))->awaited) {
        struct held_frame first;
        fifo_pop(held, &first);
        fifo_push(&transport->arrived, &first.frame);
    }
}

static void complete(struct transport *transport, struct transfer transfer)
{
    free(transfer.packet);
    if (transfer.is_incoming)
        release_held(transport, &transport->connections[transfer.rank].held, transfer.payload);
    else
        payload_release(transfer.payload);
}

static void forget_completed(struct transport *transport)
{
    size_t kept = 1;
    for (size_t i = 1; i < transport->requests.count; i++) {
        if (transport->requests.items[i] == MPI_REQUEST_NULL) continue;
        transport->requests.items[kept] = transport->requests.items[i];
        transport->transfers.items[kept++] = transport->transfers.items[i];
    }
    transport->requests.count = transport->transfers.count = kept;
}

bool transport_poll(struct transport *transport)
{
    VECTOR_RESERVE(transport->completed, transport->requests.count);
    VECTOR_RESERVE(transport->statuses, transport->requests.count);
    int count = 0;
    MPI_Testsome((int)transport->requests.count, transport->requests.items, &count,
                 transport->completed.items, transport->statuses.items);
    for (int i = 0; i < count; i++) {
        const int index = transport->completed.items[i];
        if (index == 0)
            open_packet(transport, &transport->statuses.items[i]);
        else
            complete(transport, transport->transfers.items[index]);
    }
    if (count > 0) forget_completed(transport);
    return count > 0;
}

bool transport_receive(struct transport *transport, struct frame *frame)
{
    return fifo_pop(&transport->arrived, frame);
}

bool transport_is_carrying(const struct transport *transport)
{
    return transport->requests.count > 1;
}

int64_t transport_count_silence(struct transport *transport, uint32_t rank)
{
    return transport->connections[rank].silence_ns += TICK_NS;
}

struct transport *transport_create(struct ranks ranks, struct run_clock *clock)
{
    struct transport *transport =
        memory_zeroed(1, sizeof *transport + ranks.count * sizeof(struct connection));
    transport->ranks = ranks;
    transport->clock = clock;
    transport->arrived = fifo_make(sizeof(struct frame), SIZE_MAX);
    for (uint32_t r = 0; r < ranks.count; r++)
        transport->connections[r].held = fifo_make(sizeof(struct held_frame), SIZE_MAX);
    MPI_Recv_init(transport->inbox, PACKET_MAX, MPI_BYTE, MPI_ANY_SOURCE, PACKET_TAG, ranks.comm,
                  add_transfer(transport, (struct transfer){0}));
    MPI_Start(&transport->requests.items[0]);
    return transport;
}

void transport_destroy(struct transport *transport)
{
    while (transport_is_carrying(transport)) transport_poll(transport);
    ASSERT(transport->arrived.count == 0);
    MPI_Cancel(&transport->requests.items[0]);
    MPI_Wait(&transport->requests.items[0], MPI_STATUS_IGNORE);
    MPI_Request_free(&transport->requests.items[0]);
    for (uint32_t r = 0; r < transport->ranks.count; r++) {
        free(transport->connections[r].packet.items);
        fifo_free(&transport->connections[r].held);
    }
    fifo_free(&transport->arrived);
    free(transport->requests.items);
    free(transport->transfers.items);
    free(transport->completed.items);
    free(transport->statuses.items);
    free(transport->due.items);
    free(transport);
}
