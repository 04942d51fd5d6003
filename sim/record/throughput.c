#include "sim/record/throughput.h"

#include "src/base/duration.h"

#include <string.h>

static void widen_to(struct throughput *throughput, int64_t end_ns)
{
    struct throughput_bin *bins = throughput->bins;
    for (; end_ns >> throughput->width_bits >= THROUGHPUT_BINS; throughput->width_bits++) {
        for (size_t i = 0; i < THROUGHPUT_BINS / 2; i++)
            bins[i] = (struct throughput_bin){bins[2 * i].alive_ns + bins[2 * i + 1].alive_ns,
                                              bins[2 * i].applied + bins[2 * i + 1].applied};
        memset(&bins[THROUGHPUT_BINS / 2], 0, sizeof throughput->bins / 2);
    }
}

void throughput_add_span(struct throughput *throughput, const struct span *span)
{
    if (span->time_category >= CATEGORY_DOWN) return;
    widen_to(throughput, span->to_ns);
    for (int64_t from_ns = span->from_ns; from_ns < span->to_ns;) {
        const int64_t bin = from_ns >> throughput->width_bits;
        const int64_t to_ns = MIN(span->to_ns, (bin + 1) << throughput->width_bits);
        throughput->bins[bin].alive_ns += (double)(to_ns - from_ns);
        from_ns = to_ns;
    }
}

void throughput_add_applied(struct throughput *throughput, int64_t time_ns, uint32_t gradients)
{
    widen_to(throughput, time_ns);
    throughput->bins[time_ns >> throughput->width_bits].applied += gradients;
}

void throughput_write(struct throughput *throughput, int64_t end_ns, struct writer *writer)
{
    widen_to(throughput, end_ns);
    const int64_t width_ns = INT64_C(1) << throughput->width_bits;
    for (int64_t bin = 0; bin * width_ns < end_ns; bin++) {
        const int64_t from_ns = bin * width_ns;
        const int64_t to_ns = MIN(end_ns, from_ns + width_ns);
        struct progress_row row = {time_seconds(from_ns), time_seconds(to_ns),
                                   throughput->bins[bin].alive_ns / (double)(to_ns - from_ns),
                                   throughput->bins[bin].applied};
        /* What was applied at the very end, or just after it, belongs to the last bin. */
        for (int64_t later = bin + 1; to_ns == end_ns && later < THROUGHPUT_BINS; later++)
            row.applied += throughput->bins[later].applied;
        writer_add_row(writer, TABLE_PROGRESS, &row);
    }
}
