#include "src/node/packer.h"

#include "src/base/fatal.h"

#include <string.h>

/* The bytes lie where a payload's ids do, which have room for the most. */
static size_t room(const struct payload *payload)
{
    return payload->shape.ids * sizeof(uint64_t);
}

static const char *take(struct packer *packer, size_t size)
{
    ASSERT(size <= room(packer->source) - packer->at);
    packer->at += size;
    return (const char *)payload_ids(packer->source) + packer->at - size;
}

void packer_move(struct packer *packer, void *bytes, size_t size)
{
    if (size == 0) return;
    if (packer_is_reading(packer)) {
        memcpy(bytes, take(packer, size), size);
        return;
    }
    VECTOR_RESERVE(packer->packed, packer->packed.count + size);
    memcpy(packer->packed.items + packer->packed.count, bytes, size);
    packer->packed.count += size;
}

void packer_move_payload(struct packer *packer, struct payload **payload)
{
    size_t size = *payload ? payload_bytes(&(*payload)->shape) : 0;
    PACK(packer, size);
    if (packer_is_reading(packer))
        payload_replace(payload, size > 0 ? payload_decode(take(packer, size), size) : NULL);
    else
        packer_move(packer, *payload, size);
}

void packer_move_message(struct packer *packer, struct message *message)
{
    struct payload *payload = message->payload;
    message->payload = NULL;
    PACK(packer, *message);
    message->payload = payload;
    packer_move_payload(packer, &message->payload);
}

struct payload *packer_finish(struct packer *packer)
{
    const size_t words = packer->packed.count / sizeof(uint64_t) + 1;
    ASSERT(words <= UINT32_MAX);
    struct payload *payload = payload_new((struct payload_shape){.ids = (uint32_t)words});
    payload_ids(payload)[words - 1] = 0;
    if (packer->packed.items)
        memcpy(payload_ids(payload), packer->packed.items, packer->packed.count);
    free(packer->packed.items);
    *packer = (struct packer){0};
    return payload;
}
