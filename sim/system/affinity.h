/* affinity.h: keeping this thread on the core that it is on.
 *
 * Two processes that take turns are each woken on the idle core, with a cold cache. For short turns
 * that takes longer than the work, so both wait on one core. */
#pragma once

#include <sched.h>

enum { NO_CORE = -1 };

struct pinned {
    int core; /* NO_CORE if the system has refused. */
    cpu_set_t before;
};

static inline struct pinned affinity_pin(void)
{
    struct pinned pinned = {sched_getcpu()};
    cpu_set_t one;
    CPU_ZERO(&one);
    if (pinned.core >= 0) CPU_SET((size_t)pinned.core, &one);
    if (sched_getaffinity(0, sizeof pinned.before, &pinned.before) != 0 ||
        sched_setaffinity(0, sizeof one, &one) != 0)
        pinned.core = NO_CORE;
    return pinned;
}

static inline void affinity_restore(const struct pinned *pinned)
{
    if (pinned->core >= 0) sched_setaffinity(0, sizeof pinned->before, &pinned->before);
}
