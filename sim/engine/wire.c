#include "sim/engine/wire.h"

#include <string.h>

/* What an event says of a message, beyond the message. */
struct envelope {
    struct event_key key;
    uint16_t type;
    uint8_t vitality;
    uint8_t is_background;
    uint16_t is_delayed;
    uint16_t repeats_payload;
};

void wire_put(struct wire_writer *writer, const void *bytes, size_t size)
{
    if (size == 0) return;
    VECTOR_RESERVE(*writer, writer->count + size);
    memcpy(writer->items + writer->count, bytes, size);
    writer->count += size;
}

struct wire_reader wire_receive(struct wire_writer *inbox, int rank, MPI_Comm comm,
                                MPI_Status *status)
{
    MPI_Message handle = MPI_MESSAGE_NULL;
    int size = 0;
    MPI_Mprobe(rank, MPI_ANY_TAG, comm, &handle, status);
    MPI_Get_count(status, MPI_BYTE, &size);
    VECTOR_RESERVE(*inbox, (size_t)size);
    MPI_Mrecv(inbox->items, size, MPI_BYTE, &handle, MPI_STATUS_IGNORE);
    return (struct wire_reader){inbox->items, (size_t)size};
}

bool wire_get(struct wire_reader *reader, void *bytes, size_t size)
{
    if (size > reader->left) return false;
    memcpy(bytes, reader->bytes, size);
    reader->bytes += size;
    reader->left -= size;
    return true;
}

static void put_payload(struct wire_writer *writer, const struct payload *payload)
{
    const uint64_t size = payload ? payload_bytes(&payload->shape) : 0;
    wire_put(writer, &size, sizeof size);
    wire_put(writer, payload, size);
}

static bool get_payload(struct wire_reader *reader, struct payload **payload)
{
    uint64_t size = 0;
    *payload = NULL;
    if (!wire_get(reader, &size, sizeof size) || size > reader->left) return false;
    if (size == 0) return true;
    *payload = payload_decode(reader->bytes, size);
    reader->bytes += size;
    reader->left -= size;
    return *payload != NULL;
}

void wire_put_message(struct wire_writer *writer, const struct event *event, struct payload **last)
{
    struct payload *payload = event->message.payload;
    const struct envelope envelope = {event->key,        event->type,
                                      event->vitality,   event->is_background,
                                      event->is_delayed, payload && payload == *last};
    wire_put(writer, &envelope, sizeof envelope);
    wire_put(writer, &event->message, offsetof(struct message, payload));
    if (envelope.repeats_payload) return;
    put_payload(writer, payload);
    if (payload) payload_replace(last, payload_retain(payload));
}

bool wire_get_message(struct wire_reader *reader, const struct workload *workload,
                      struct event *event, struct payload **last)
{
    struct envelope envelope;
    struct message message = {0};
    const uint32_t nodes = cluster_size(&workload->cluster);
    if (!wire_get(reader, &envelope, sizeof envelope) ||
        !wire_get(reader, &message, offsetof(struct message, payload)))
        return false;
    if ((envelope.type != EVENT_UPLINK && envelope.type != EVENT_FIRST_BYTE &&
         envelope.type != EVENT_ARRIVAL) ||
        message.from >= nodes || message.to >= nodes || message.kind >= workload->protocol->kinds ||
        (envelope.repeats_payload ? !*last : !get_payload(reader, &message.payload)))
        return false;
    if (envelope.repeats_payload)
        message.payload = payload_retain(*last);
    else if (message.payload)
        payload_replace(last, payload_retain(message.payload));
    *event = (struct event){.key = envelope.key,
                            .node = envelope.type == EVENT_UPLINK ? SWITCH_NODE : message.to,
                            .type = (uint8_t)envelope.type,
                            .vitality = envelope.vitality,
                            .is_background = envelope.is_background,
                            .is_delayed = envelope.is_delayed,
                            .message = message};
    return true;
}

void wire_put_observation(struct wire_writer *writer, const struct observation *observation)
{
    wire_put(writer, observation, sizeof *observation);
    if (observation_has_payload(observation)) put_payload(writer, observation->payload);
}

bool wire_get_observation(struct wire_reader *reader, struct observation *observation)
{
    if (!wire_get(reader, observation, sizeof *observation) || observation->kind >= OBS_KINDS)
        return false;
    return !observation_has_payload(observation) || get_payload(reader, &observation->payload);
}
