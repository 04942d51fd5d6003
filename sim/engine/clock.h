/* clock.h: real time, for measuring how long something takes. */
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
