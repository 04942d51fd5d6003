#include "src/table/parcel.h"

#include "src/base/fatal.h"
#include "src/base/memory.h"
#include "src/model/kernels.h"

#include <string.h>

size_t parcel_bytes(const struct parcel_shape *shape)
{
    const size_t floats = (size_t)shape->dense + shape->rows + shape->inputs + shape->labels;
    return sizeof(struct parcel) + shape->ids * sizeof(uint64_t) + floats * sizeof(float) +
           shape->text;
}

struct parcel *parcel_new(struct parcel_shape shape)
{
    struct parcel *parcel = memory_resize(NULL, 1, parcel_bytes(&shape));
    *parcel = (struct parcel){.references = 1, .shape = shape};
    return parcel;
}

void parcel_free(struct parcel *parcel)
{
    free(parcel);
}

struct parcel *parcel_decode(const void *bytes, size_t size)
{
    struct parcel header;
    if (size < sizeof header) return NULL;
    memcpy(&header, bytes, sizeof header);
    if (parcel_bytes(&header.shape) != size) return NULL;
    struct parcel *parcel = parcel_new(header.shape);
    parcel->batch_rows = header.batch_rows;
    memcpy(parcel->storage, (const char *)bytes + sizeof header, size - sizeof header);
    return parcel;
}

struct parcel *parcel_clone(const struct parcel *parcel)
{
    return parcel ? parcel_decode(parcel, parcel_bytes(&parcel->shape)) : NULL;
}

static int compare_ids(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left;
    const uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

float *parcel_find_row(const struct parcel *parcel, uint64_t id)
{
    if (!parcel || parcel->shape.ids == 0) return NULL;
    const uint64_t *ids = parcel_ids(parcel);
    const uint64_t *found = bsearch(&id, ids, parcel->shape.ids, sizeof id, compare_ids);
    if (!found) return NULL;
    return parcel_rows(parcel) + (size_t)(found - ids) * (parcel->shape.rows / parcel->shape.ids);
}

uint32_t ids_sort_unique(uint64_t *ids, size_t count)
{
    if (count == 0) return 0;
    qsort(ids, count, sizeof *ids, compare_ids);
    uint32_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (ids[i] != ids[kept - 1]) ids[kept++] = ids[i];
    return kept;
}

struct parcel *parcel_union(struct parcel *const *parts, size_t count, uint32_t dense)
{
    VECTOR(uint64_t) ids = {0};
    uint32_t width = 0;
    for (size_t i = 0; i < count; i++) {
        if (!parts[i] || parts[i]->shape.ids == 0) continue;
        width = parts[i]->shape.rows / parts[i]->shape.ids;
        for (uint32_t k = 0; k < parts[i]->shape.ids; k++)
            VECTOR_PUSH(ids, parcel_ids(parts[i])[k]);
    }
    const uint32_t unique = ids_sort_unique(ids.items, ids.count);
    struct parcel *all =
        parcel_new((struct parcel_shape){.dense = dense, .ids = unique, .rows = unique * width});
    if (ids.items) memcpy(parcel_ids(all), ids.items, unique * sizeof(uint64_t));
    memset(parcel_rows(all), 0, all->shape.rows * sizeof(float));
    free(ids.items);
    return all;
}

static void add_rows(struct parcel *sum, const struct parcel *part, float weight)
{
    if (part->shape.ids == 0) return;
    const size_t width = part->shape.rows / part->shape.ids;
    size_t at = 0;
    for (size_t k = 0; k < part->shape.ids; k++) {
        while (parcel_ids(sum)[at] != parcel_ids(part)[k]) at++;
        kernel_add_scaled(parcel_rows(sum) + at * width, parcel_rows(part) + k * width, weight,
                          width);
    }
}

/* The sum's sparse variables, beside `dense` unset floats. */
static struct parcel *sum_rows(struct parcel_terms terms, uint32_t dense)
{
    struct parcel *sum = parcel_union(terms.parts, terms.count, dense);
    for (size_t i = 0; i < terms.count; i++) {
        ASSERT(terms.parts[i]->shape.dense == terms.parts[0]->shape.dense);
        add_rows(sum, terms.parts[i], terms.weights[i]);
        sum->batch_rows += terms.parts[i]->batch_rows;
    }
    return sum;
}

struct parcel *parcel_sum_rows(struct parcel_terms terms)
{
    return sum_rows(terms, 0);
}

void parcel_sum_dense(struct parcel_terms terms, size_t first, size_t count, float *sum)
{
    memset(sum, 0, count * sizeof *sum);
    for (size_t i = 0; i < terms.count; i++)
        kernel_add_scaled(sum, parcel_dense(terms.parts[i]) + first, terms.weights[i], count);
}

struct parcel *parcel_weighted_sum(struct parcel *const *parts, const float *weights, size_t count)
{
    ASSERT(count > 0);
    if (!parts[0]) return NULL;
    const struct parcel_terms terms = {parts, weights, count};
    const uint32_t dense = parts[0]->shape.dense;
    struct parcel *sum = sum_rows(terms, dense);
    /* By blocks, so that the running sum stays in the cache. */
    for (size_t at = 0; at < dense; at += KERNEL_BLOCK)
        parcel_sum_dense(terms, at, MIN(KERNEL_BLOCK, dense - at), parcel_dense(sum) + at);
    return sum;
}

float *parcel_mean_weights(struct parcel *const *parts, size_t count)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < count; i++) rows += parts[i]->batch_rows;
    float *weights = NEW_UNSET(float, count);
    for (size_t i = 0; i < count; i++)
        weights[i] = (float)((double)parts[i]->batch_rows / (double)MAX(rows, 1));
    return weights;
}

struct parcel *parcel_mean(struct parcel *const *parts, size_t count)
{
    ASSERT(count > 0);
    if (count == 1 || !parts[0]) return parcel_retain(parts[0]);
    float *weights = parcel_mean_weights(parts, count);
    struct parcel *mean = parcel_weighted_sum(parts, weights, count);
    free(weights);
    return mean;
}
