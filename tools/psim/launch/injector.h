/* injector.h: a scenario's faults, done to this pod's children at their times. */
#pragma once

#include "sim/plan/fault_schedule.h"
#include "tools/psim/launch/child.h"

/* One fault at one child. */
struct injection {
    struct fault_schedule schedule;
    struct child *child;
    int64_t next_ns;
    int64_t ends_ns; /* Of its latest hit. */
};

struct injector {
    const struct scenario *scenario;
    VECTOR(struct injection) injections;
    int64_t first_hit_ns; /* NEVER before it. */
};

/* Reports each fault, or part of one, that cannot be done to a real process. */
void injector_check(const struct scenario *scenario, struct problems *problems);

/* `scenario` may be NULL. */
struct injector injector_create(const struct scenario *scenario, struct child *children,
                                size_t count);
void injector_free(struct injector *injector);

/* Does what is due, and returns when there is more. */
int64_t injector_advance(struct injector *injector, int64_t now_ns);

/* How often each fault has hit, as a list in the scenario's order. */
json_t *injector_hits(const struct injector *injector);
