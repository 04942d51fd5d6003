/* payload_sum.h: sums and means of gradients, always added in the order given. */
#pragma once

#include "src/node/payload.h"

/* The sum of weights[i] * parts[i], added in order, over the dense and sparse variables. */
struct payload *payload_weighted_sum(struct payload *const *parts, const float *weights,
                                     size_t count);

/* The mean over all rows behind the gradients in `parts`. */
struct payload *payload_mean(struct payload *const *parts, size_t count);
/* The weights that make a weighted sum that mean, in a new array. */
float *payload_mean_weights(struct payload *const *parts, size_t count);

/* A weighted sum that is worked out piece by piece, and never stored whole. */
struct payload_terms {
    struct payload *const *parts;
    const float *weights;
    size_t count;
};

void payload_sum_dense(struct payload_terms terms, size_t first, size_t count, float *sum);
struct payload *payload_sum_rows(struct payload_terms terms);
