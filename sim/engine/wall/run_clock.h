/* run_clock.h: the real time since a run began, as one rank knows it. Hosts' clocks are never
 * compared: each rank counts from its own start, and only skips ahead when a frame would otherwise
 * arrive before it was sent. So a cause is always earlier than its effect, on whichever ranks. */
#pragma once

#include "sim/system/clock.h"
#include "src/base/duration.h"
#include "src/base/memory.h"

#include <time.h>

struct run_clock {
    int64_t origin_ns;
    int64_t last_ns;
};

static inline struct run_clock run_clock_start(void)
{
    return (struct run_clock){.origin_ns = monotonic_ns()};
}

/* Later than every earlier reading, and than every stamp heard. */
static inline int64_t run_clock_read(struct run_clock *clock)
{
    const int64_t elapsed_ns = monotonic_ns() - clock->origin_ns;
    return clock->last_ns = MAX(elapsed_ns, clock->last_ns + 1);
}

static inline void run_clock_hear(struct run_clock *clock, int64_t stamp_ns)
{
    if (stamp_ns <= clock->last_ns) return;
    const int64_t origin_ns = monotonic_ns() - stamp_ns;
    clock->origin_ns = MIN(clock->origin_ns, origin_ns);
    clock->last_ns = stamp_ns;
}
