#include "sim/observe/histogram.h"

enum { SIGNIFICANT_BITS = 9 };

static uint64_t rounded_down(int64_t value)
{
    const int bits = 64 - __builtin_clzll((uint64_t)value | 1);
    const int dropped = MAX(0, bits - SIGNIFICANT_BITS);
    return (uint64_t)value >> dropped << dropped;
}

void histogram_add(struct histogram *histogram, int64_t value, uint64_t times)
{
    if (histogram->count == 0 || histogram->bins.items[histogram->last_bin].largest != value) {
        int64_t *number = id_map_at(&histogram->bin_numbers, rounded_down(value));
        if (*number == 0) {
            VECTOR_PUSH(histogram->bins, (struct histogram_bin){0});
            *number = (int64_t)histogram->bins.count;
        }
        histogram->last_bin = (size_t)*number - 1;
    }
    struct histogram_bin *bin = &histogram->bins.items[histogram->last_bin];
    bin->largest = MAX(bin->largest, value);
    bin->count += times;
    histogram->count += times;
    histogram->sum += (double)value * (double)times;
    histogram->sum_of_squares += (double)value * (double)value * (double)times;
    histogram->largest = MAX(histogram->largest, value);
}

static int compare_bins(const void *left, const void *right)
{
    const int64_t a = ((const struct histogram_bin *)left)->largest;
    const int64_t b = ((const struct histogram_bin *)right)->largest;
    return (a > b) - (a < b);
}

void histogram_sort(struct histogram *histogram)
{
    if (histogram->bins.count > 0)
        qsort(histogram->bins.items, histogram->bins.count, sizeof(struct histogram_bin),
              compare_bins);
}

void histogram_free(struct histogram *histogram)
{
    free(histogram->bins.items);
    id_map_free(&histogram->bin_numbers);
}

double histogram_mean(const struct histogram *histogram)
{
    return histogram->sum / (double)MAX(histogram->count, 1);
}

double histogram_variance(const struct histogram *histogram)
{
    const double mean = histogram_mean(histogram);
    return MAX(0, histogram->sum_of_squares / (double)MAX(histogram->count, 1) - mean * mean);
}

int64_t histogram_quantile(const struct histogram *histogram, double share)
{
    uint64_t seen = 0;
    for (size_t i = 0; i < histogram->bins.count; i++) {
        seen += histogram->bins.items[i].count;
        if ((double)seen >= share * (double)histogram->count)
            return histogram->bins.items[i].largest;
    }
    return 0;
}
