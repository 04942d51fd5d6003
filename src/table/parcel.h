/* parcel.h: the named variables that a message carries, in one flat, shared block of memory.
 * A parcel is not changed once a second reference exists. NULL is the empty parcel. References
 * are counted without atomics: worker threads may read a parcel but not retain or release it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How many elements each variable has. */
struct parcel_shape {
    uint32_t dense;  /* Parameters, or their gradient. */
    uint32_t ids;    /* Keys of sparse rows, ascending; or a list of numbers. */
    uint32_t rows;   /* The floats of those rows, end to end. */
    uint32_t inputs; /* Activations, or their gradient. */
    uint32_t labels;
    uint32_t text; /* A command's parameters, each ending in NUL. */
};

struct parcel {
    uint32_t references;
    uint32_t batch_rows; /* For a gradient: the rows of data that it is the mean of. */
    struct parcel_shape shape;
    uint64_t storage[]; /* ids, then the floats, then the text. */
};

/* The variables are left unset. */
struct parcel *parcel_new(struct parcel_shape shape);
struct parcel *parcel_clone(const struct parcel *parcel);
void parcel_free(struct parcel *parcel);

/* The size of the whole block, which can be sent as it is. */
size_t parcel_bytes(const struct parcel_shape *shape);
/* Copies a block that was sent. NULL if `size` does not match the shape in it. */
struct parcel *parcel_decode(const void *bytes, size_t size);

static inline struct parcel *parcel_retain(struct parcel *parcel)
{
    if (parcel) parcel->references++;
    return parcel;
}

static inline void parcel_release(struct parcel *parcel)
{
    if (parcel && --parcel->references == 0) parcel_free(parcel);
}

/* Releases `*slot` and hands it the caller's reference to `parcel`. */
static inline void parcel_replace(struct parcel **slot, struct parcel *parcel)
{
    parcel_release(*slot);
    *slot = parcel;
}

static inline uint64_t *parcel_ids(const struct parcel *parcel)
{
    return (uint64_t *)parcel->storage;
}

static inline float *parcel_dense(const struct parcel *parcel)
{
    return (float *)(parcel_ids(parcel) + parcel->shape.ids);
}

static inline float *parcel_rows(const struct parcel *parcel)
{
    return parcel_dense(parcel) + parcel->shape.dense;
}

static inline float *parcel_inputs(const struct parcel *parcel)
{
    return parcel_rows(parcel) + parcel->shape.rows;
}

static inline float *parcel_labels(const struct parcel *parcel)
{
    return parcel_inputs(parcel) + parcel->shape.inputs;
}

static inline char *parcel_text(const struct parcel *parcel)
{
    return (char *)(parcel_labels(parcel) + parcel->shape.labels);
}

/* The sparse row with this id, or NULL. */
float *parcel_find_row(const struct parcel *parcel, uint64_t id);

/* Sorts ids, drops the repeats and returns how many are left. */
uint32_t ids_sort_unique(uint64_t *ids, size_t count);

/* The ids of all `parts`, with rows of zeros, beside `dense` unset floats. */
struct parcel *parcel_union(struct parcel *const *parts, size_t count, uint32_t dense);

/* The sum of weights[i] * parts[i], added in order, over the dense and sparse variables. */
struct parcel *parcel_weighted_sum(struct parcel *const *parts, const float *weights, size_t count);

/* The mean over all rows behind the gradients in `parts`. */
struct parcel *parcel_mean(struct parcel *const *parts, size_t count);
/* The weights that make a weighted sum that mean, in a new array. */
float *parcel_mean_weights(struct parcel *const *parts, size_t count);

/* A weighted sum that is worked out piece by piece, and never stored whole. */
struct parcel_terms {
    struct parcel *const *parts;
    const float *weights;
    size_t count;
};

void parcel_sum_dense(struct parcel_terms terms, size_t first, size_t count, float *sum);
struct parcel *parcel_sum_rows(struct parcel_terms terms);
