/* collective_protocol.h: what the ranks of a collective job say to each other.
 *
 * Every call but a recv is one request and one reply. A collective goes to its group's first
 * member, a send to its peer, and a call on the store to trainer:0. */
#pragma once

#include "src/collective/operation.h"
#include "src/node/message.h"

/* The kinds before these are those of enum operation_kind, up to OP_SEND. */
enum { MESSAGE_NEW_GROUP = OP_SEND + 1, MESSAGE_STORE, MESSAGE_CLOSE, COLLECTIVE_MESSAGE_KINDS };

enum { STORE_HOST = 0 };

extern const struct protocol COLLECTIVE_PROTOCOL;

enum element_type {
    ELEMENT_OPAQUE, /* Reducing these puts them end to end, for the ranks to combine. */
    ELEMENT_FLOAT32,
    ELEMENT_FLOAT64,
    ELEMENT_FLOAT16,
    ELEMENT_BFLOAT16,
    ELEMENT_INT8,
    ELEMENT_UINT8,
    ELEMENT_INT16,
    ELEMENT_INT32,
    ELEMENT_INT64,
    ELEMENT_BOOL,
    ELEMENT_TYPES,
};

enum reduction {
    REDUCE_SUM,
    REDUCE_AVG,
    REDUCE_PRODUCT,
    REDUCE_MIN,
    REDUCE_MAX,
    REDUCE_BAND,
    REDUCE_BOR,
    REDUCE_BXOR,
    REDUCTIONS,
};

/* What a request says of its call. */
struct call_header {
    uint64_t group;
    uint64_t signature; /* All else that must agree; 0 agrees with any. */
    uint64_t elements;  /* As in struct operation. */
    uint64_t bytes;
    uint32_t sequence; /* In its group; for a send, among those to that peer with that tag. */
    uint32_t members;
    uint32_t place; /* The caller's, in the group. */
    uint32_t root;  /* A place. */
    uint32_t tag;
    uint32_t oldest_call; /* The caller needs no answer to any before this. */
    uint8_t element_type; /* enum element_type */
    uint8_t reduction;    /* enum reduction */
    uint8_t verb;         /* enum store_verb */
    bool fails_fast;
};

/* Call data is a payload of a header, the sizes of some parts, and their bytes end to end. This
 * leaves the bytes unset. */
struct payload *call_data_new(const uint64_t *sizes, uint32_t parts);
/* The same in the caller's memory, so the caller keeps this reference for good. */
struct payload *call_data_place(void *memory, const uint64_t *sizes, uint32_t parts);
/* Makes call data where whoever reads it next needs no copy. */
struct call_allocator {
    struct payload *(*make)(struct call_allocator *self, const uint64_t *sizes, uint32_t parts);
};
/* Of one part. */
struct payload *call_data_copy(const void *bytes, size_t size);

enum { CALL_HEADER_WORDS = sizeof(struct call_header) / sizeof(uint64_t) };

struct call_header call_data_header(const struct payload *data);
void call_data_set_header(struct payload *data, const struct call_header *header);

static inline uint32_t call_data_parts(const struct payload *data)
{
    return data->shape.ids - CALL_HEADER_WORDS;
}

static inline const uint64_t *call_data_sizes(const struct payload *data)
{
    return payload_ids(data) + CALL_HEADER_WORDS;
}

static inline size_t call_data_size(const struct payload *data)
{
    return data->shape.text;
}

static inline bool call_headers_agree(const struct call_header *a, const struct call_header *b)
{
    return (!a->signature || !b->signature || a->signature == b->signature) &&
           (!a->elements || !b->elements || a->elements == b->elements);
}
