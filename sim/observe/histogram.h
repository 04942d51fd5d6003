/* histogram.h: quantiles in bounded memory. Values below 512 are exact, and the rest within 0.4%.
 */
#pragma once

#include "src/base/id_map.h"
#include "src/base/memory.h"

struct histogram_bin {
    int64_t largest; /* Of the values in it, so that a constant comes back exactly. */
    uint64_t count;
};

/* All zeros is empty. */
struct histogram {
    uint64_t count;
    double sum;
    double sum_of_squares;
    int64_t largest;
    VECTOR(struct histogram_bin) bins;
    struct id_map bin_numbers;
    size_t last_bin;
};

/* `value` is not negative. */
void histogram_add(struct histogram *histogram, int64_t value, uint64_t times);
/* Puts the bins in order; nothing may be added afterwards. */
void histogram_sort(struct histogram *histogram);
void histogram_free(struct histogram *histogram);

/* Each is 0 for an empty histogram. A quantile needs a sorted one. */
double histogram_mean(const struct histogram *histogram);
double histogram_variance(const struct histogram *histogram);
int64_t histogram_quantile(const struct histogram *histogram, double share);
