#include "src/model/payload_sum.h"

#include "src/base/fatal.h"
#include "src/base/memory.h"
#include "src/model/kernels/kernels.h"

#include <string.h>

static void add_rows(struct payload *sum, const struct payload *part, float weight)
{
    if (part->shape.ids == 0) return;
    const size_t width = part->shape.rows / part->shape.ids;
    size_t at = 0;
    for (size_t k = 0; k < part->shape.ids; k++) {
        while (payload_ids(sum)[at] != payload_ids(part)[k]) at++;
        kernel_add_scaled(payload_rows(sum) + at * width, payload_rows(part) + k * width, weight,
                          width);
    }
}

/* The sum's sparse variables, beside `dense` unset floats. */
static struct payload *sum_rows(struct payload_terms terms, uint32_t dense)
{
    struct payload *sum = payload_union(terms.parts, terms.count, dense);
    for (size_t i = 0; i < terms.count; i++) {
        ASSERT(terms.parts[i]->shape.dense == terms.parts[0]->shape.dense);
        add_rows(sum, terms.parts[i], terms.weights[i]);
        sum->batch_rows += terms.parts[i]->batch_rows;
    }
    return sum;
}

struct payload *payload_sum_rows(struct payload_terms terms)
{
    return sum_rows(terms, 0);
}

void payload_sum_dense(struct payload_terms terms, size_t first, size_t count, float *sum)
{
    memset(sum, 0, count * sizeof *sum);
    for (size_t i = 0; i < terms.count; i++)
        kernel_add_scaled(sum, payload_dense(terms.parts[i]) + first, terms.weights[i], count);
}

struct payload *payload_weighted_sum(struct payload *const *parts, const float *weights,
                                     size_t count)
{
    ASSERT(count > 0);
    if (!parts[0]) return NULL;
    const struct payload_terms terms = {parts, weights, count};
    const uint32_t dense = parts[0]->shape.dense;
    struct payload *sum = sum_rows(terms, dense);
    /* By blocks, so that the running sum stays in the cache. */
    for (size_t at = 0; at < dense; at += KERNEL_BLOCK)
        payload_sum_dense(terms, at, MIN(KERNEL_BLOCK, dense - at), payload_dense(sum) + at);
    return sum;
}

float *payload_mean_weights(struct payload *const *parts, size_t count)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < count; i++) rows += parts[i]->batch_rows;
    float *weights = NEW_UNSET(float, count);
    for (size_t i = 0; i < count; i++)
        weights[i] = (float)((double)parts[i]->batch_rows / (double)MAX(rows, 1));
    return weights;
}

struct payload *payload_mean(struct payload *const *parts, size_t count)
{
    ASSERT(count > 0);
    if (count == 1 || !parts[0]) return payload_retain(parts[0]);
    float *weights = payload_mean_weights(parts, count);
    struct payload *mean = payload_weighted_sum(parts, weights, count);
    free(weights);
    return mean;
}
