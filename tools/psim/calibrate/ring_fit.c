#include "tools/psim/calibrate/ring_fit.h"

#include "src/base/duration.h"

#include <math.h>

/* The bandwidth is taken from sizes down to this share of the largest. */
enum { LARGE_SIZES_SPAN = 32 };
/* From here on, a time is mostly that of carrying the bytes. */
enum { BULK_BYTES = 64 << 20 };

static double hops(const struct nccl_log *log)
{
    return log->passes * (log->ranks - 1.0);
}

double ring_fit_seconds(const struct nccl_log *log, struct ring_fit fit, uint64_t bytes)
{
    return hops(log) * (time_seconds(fit.latency_ns) + (double)bytes / log->ranks / fit.bandwidth);
}

/* The seconds per byte with the least squared relative error over the large sizes. */
static double fit_slope(const struct nccl_log *log, double fixed_seconds, uint64_t largest)
{
    double products = 0;
    double squares = 0;
    for (const struct nccl_time *time = log->times.items;
         time < log->times.items + log->times.count; time++) {
        if (time->bytes < largest / LARGE_SIZES_SPAN) continue;
        const double speed = (double)time->bytes / time->seconds;
        products += speed * (1 - fixed_seconds / time->seconds);
        squares += speed * speed;
    }
    return products / squares;
}

/* NCCL changes its protocol with the size, so no line fits all of them. This one is right at both
 * ends: it goes through the time of the smallest sizes, and has the slope of the largest. */
bool ring_fit_find(const struct nccl_log *log, struct ring_fit *fit)
{
    enum { ROUNDS = 20 };
    struct nccl_time smallest = log->times.items[0];
    struct nccl_time largest = smallest;
    for (size_t i = 1; i < log->times.count; i++) {
        const struct nccl_time time = log->times.items[i];
        /* The quickest, since the first row may be slowed by setting up. */
        if (time.seconds < smallest.seconds) smallest = time;
        if (time.bytes > largest.bytes) largest = time;
    }
    const bool has_range =
        largest.seconds >= 2 * smallest.seconds && largest.bytes > smallest.bytes;
    if (!has_range && smallest.bytes < BULK_BYTES) return false;
    double fixed_seconds = 0;
    double slope = 0;
    for (int round = 0; round < ROUNDS; round++) {
        slope = fit_slope(log, fixed_seconds, largest.bytes);
        if (has_range) fixed_seconds = MAX(0, smallest.seconds - slope * (double)smallest.bytes);
    }
    *fit = (struct ring_fit){time_from_double(fixed_seconds / hops(log) * SECOND),
                             hops(log) / log->ranks / slope, 2 * fixed_seconds > smallest.seconds};
    return slope > 0 && isfinite(fit->bandwidth);
}
