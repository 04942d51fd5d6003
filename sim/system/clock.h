/* clock.h: real time. The wall engine, the launcher and every stopwatch read this one. */
#pragma once

#include "src/base/duration.h"

#include <time.h>

/* From an arbitrary origin. Safe in a signal handler. */
static inline int64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}
