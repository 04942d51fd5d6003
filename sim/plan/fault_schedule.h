/* fault_schedule.h: when one fault hits one node. A simulation and `psim launch` both take their
 * draws from here, so that one scenario gives both the same faults. */
#pragma once

#include "sim/scenario/scenario.h"

struct fault_schedule {
    const struct fault *fault;
    uint32_t index; /* The node's, within its role. */
    uint32_t hits;
    struct random chance;
    struct random intervals;
    struct random delays;
};

struct fault_schedule fault_schedule_make(const struct scenario *scenario,
                                          const struct fault *fault, uint32_t node);

/* Whether it has hit as often as its `count` allows. */
bool fault_schedule_is_spent(const struct fault_schedule *schedule);

/* Counts a hit, unless chance or the fault's count says otherwise. */
bool fault_schedule_hits(struct fault_schedule *schedule);

/* The time from this start to the next; NEVER unless it recurs by time. */
int64_t fault_schedule_draw_interval(struct fault_schedule *schedule);

int64_t fault_schedule_draw_delay(struct fault_schedule *schedule);
