/* duration.h: time as non-negative integer nanoseconds. Sums saturate at NEVER. */
#pragma once

#include <stdint.h>

#define NEVER INT64_MAX
#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define HOUR (3600 * SECOND)

/* 100 years. Two such times still add without overflow. */
#define TIME_MAX (HOUR * 24 * 36500)

static inline int64_t time_add(int64_t a_ns, int64_t b_ns)
{
    int64_t sum_ns = 0;
    return __builtin_add_overflow(a_ns, b_ns, &sum_ns) ? NEVER : sum_ns;
}

/* Rounds, and keeps the result within [0, TIME_MAX]. */
static inline int64_t time_from_double(double ns)
{
    if (!(ns > 0)) return 0;
    return ns >= (double)TIME_MAX ? TIME_MAX : (int64_t)(ns + 0.5);
}

static inline double time_seconds(int64_t ns)
{
    return (double)ns / (double)SECOND;
}
