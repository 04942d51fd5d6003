/* packer.h: lays a node's state end to end in a payload, and takes it out again. The same calls do
 * both, so a state is described once and the two ways cannot differ. */
#pragma once

#include "src/base/memory.h"
#include "src/node/message.h"

/* All zeros packs. */
struct packer {
    VECTOR(char) packed;
    const struct payload *source; /* NULL while packing. */
    size_t at;                    /* In the source. */
};

static inline struct packer packer_reading(const struct payload *source)
{
    return (struct packer){.source = source};
}

static inline bool packer_is_reading(const struct packer *packer)
{
    return packer->source != NULL;
}

void packer_move(struct packer *packer, void *bytes, size_t size);
/* In reading, it replaces `*payload`. Either may be NULL. */
void packer_move_payload(struct packer *packer, struct payload **payload);
void packer_move_message(struct packer *packer, struct message *message);
/* What was packed. */
struct payload *packer_finish(struct packer *packer);

#define PACK(packer, object) packer_move((packer), &(object), sizeof(object))
#define PACK_ARRAY(packer, items, count) packer_move((packer), (items), (count) * sizeof *(items))
#define PACK_VECTOR(packer, vector)                                        \
    (PACK(packer, (vector).count), VECTOR_RESERVE(vector, (vector).count), \
     PACK_ARRAY(packer, (vector).items, (vector).count))
