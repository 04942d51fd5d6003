/* payload.h: the named variables that a message carries, in one flat, shared block of memory.
 * A payload is not changed once a second reference exists. NULL is the empty payload. References
 * are counted without atomics: worker threads may read a payload but not retain or release it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How many elements each variable has. */
struct payload_shape {
    uint32_t dense;  /* Parameters, or their gradient. */
    uint32_t ids;    /* Keys of sparse rows, ascending; or a list of numbers. */
    uint32_t rows;   /* The floats of those rows, end to end. */
    uint32_t inputs; /* Activations, or their gradient. */
    uint32_t labels;
    uint32_t text; /* A command's parameters, each ending in NUL. */
};

struct payload {
    uint32_t references;
    uint32_t batch_rows; /* For a gradient: the rows of data that it is the mean of. */
    struct payload_shape shape;
    uint64_t storage[]; /* ids, then the floats, then the text. */
};

/* The variables are left unset. */
struct payload *payload_new(struct payload_shape shape);
struct payload *payload_clone(const struct payload *payload);
void payload_free(struct payload *payload);

/* The size of the whole block, which can be sent as it is. */
size_t payload_bytes(const struct payload_shape *shape);
/* Copies a block that was sent. NULL if `size` does not match the shape in it. */
struct payload *payload_decode(const void *bytes, size_t size);

static inline struct payload *payload_retain(struct payload *payload)
{
    if (payload) payload->references++;
    return payload;
}

static inline void payload_release(struct payload *payload)
{
    if (payload && --payload->references == 0) payload_free(payload);
}

/* Releases `*slot` and hands it the caller's reference to `payload`. */
static inline void payload_replace(struct payload **slot, struct payload *payload)
{
    payload_release(*slot);
    *slot = payload;
}

static inline uint64_t *payload_ids(const struct payload *payload)
{
    return (uint64_t *)payload->storage;
}

static inline float *payload_dense(const struct payload *payload)
{
    return (float *)(payload_ids(payload) + payload->shape.ids);
}

static inline float *payload_rows(const struct payload *payload)
{
    return payload_dense(payload) + payload->shape.dense;
}

static inline float *payload_inputs(const struct payload *payload)
{
    return payload_rows(payload) + payload->shape.rows;
}

static inline float *payload_labels(const struct payload *payload)
{
    return payload_inputs(payload) + payload->shape.inputs;
}

static inline char *payload_text(const struct payload *payload)
{
    return (char *)(payload_labels(payload) + payload->shape.labels);
}

/* The sparse row with this id, or NULL. */
float *payload_find_row(const struct payload *payload, uint64_t id);

/* Sorts ids, drops the repeats and returns how many are left. */
uint32_t ids_sort_unique(uint64_t *ids, size_t count);

/* The ids of all `parts`, with rows of zeros, beside `dense` unset floats. */
struct payload *payload_union(struct payload *const *parts, size_t count, uint32_t dense);
