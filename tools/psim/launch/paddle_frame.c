#include "tools/psim/launch/paddle_frame.h"

#include "src/base/memory.h"

#include <arpa/inet.h>
#include <string.h>

static const char SERVICE[] = "paddle.distributed.PsService";

struct proto_bytes {
    const uint8_t *next; /* NULL if there is no such field. */
    size_t count;
};

/* A field has one or the other. */
struct proto_field {
    uint64_t number;
    struct proto_bytes bytes;
};

static size_t size_at(const uint8_t *bytes)
{
    uint32_t size = 0;
    memcpy(&size, bytes, sizeof size);
    return ntohl(size);
}

size_t paddle_frame_size(const uint8_t *bytes, size_t count)
{
    if (memcmp(bytes, "PRPC", MIN(count, 4)) != 0) return 0;
    if (count < FRAME_HEADER_BYTES) return FRAME_HEADER_BYTES;
    const size_t body = size_at(bytes + 4);
    return body <= FRAME_BYTES_MAX && size_at(bytes + 8) <= body ? FRAME_HEADER_BYTES + body : 0;
}

static bool take_varint(struct proto_bytes *rest, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && rest->count > 0; shift += 7) {
        const uint8_t byte = *rest->next++;
        rest->count--;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return true;
    }
    return false;
}

/* The first with that tag. Paddle's messages have only varints and strings of bytes. */
static struct proto_field find_field(struct proto_bytes rest, uint64_t tag)
{
    enum { VARINT = 0, BYTES = 2 };
    for (uint64_t key = 0, value = 0; take_varint(&rest, &key) && take_varint(&rest, &value);) {
        const size_t length = (key & 7) == BYTES ? value : 0;
        if (((key & 7) != VARINT && (key & 7) != BYTES) || length > rest.count) break;
        if (key >> 3 == tag) return (struct proto_field){value, {rest.next, length}};
        rest.next += length;
        rest.count -= length;
    }
    return (struct proto_field){0};
}

bool paddle_frame_read(const uint8_t *bytes, size_t size, struct paddle_frame *frame)
{
    const struct proto_bytes meta = {bytes + FRAME_HEADER_BYTES, size_at(bytes + 8)};
    const struct proto_bytes request = find_field(meta, 1).bytes;
    const uint64_t attached = find_field(meta, 5).number;
    const size_t after_meta = size - FRAME_HEADER_BYTES - meta.count;
    *frame = (struct paddle_frame){.is_reply = !request.next, .call = find_field(meta, 4).number};
    if (frame->is_reply) return find_field(meta, 4).bytes.next != NULL;

    const struct proto_bytes service = find_field(request, 1).bytes;
    if (service.count != strlen(SERVICE) || memcmp(service.next, SERVICE, service.count) != 0 ||
        attached > after_meta || find_field(meta, 3).number != 0)
        return false;
    const struct proto_bytes body = {meta.next + meta.count, after_meta - attached};
    const struct proto_field command = find_field(body, 1);
    const struct proto_bytes parameter = find_field(body, 3).bytes;
    frame->command = command.number;
    if (parameter.count > 0) frame->barrier_type = (char)parameter.next[0];
    frame->data_bytes = find_field(body, 5).bytes.count;
    return command.bytes.next != NULL;
}
