/* fault_schedule.h: when one fault hits one node. A simulation and `psim launch` both take their
 * draws from here, so that one scenario gives both the same faults. */
#pragma once

#include "sim/scenario/scenario.h"

struct fault_schedule {
    const struct fault *fault;
    uint32_t index; /* The node's, within its role. */
    uint32_t place; /* The node's, among the fault's. */
    uint32_t hits;
    uint32_t starts;
    /* Of the latest start: the fault's own, unless a history gives them. */
    int64_t lasts_ns;
    int64_t restart_after_ns;
    struct random picks;
    struct random chance;
    struct random intervals;
    struct random delays;
};

struct fault_schedule fault_schedule_make(const struct scenario *scenario,
                                          const struct fault *fault, uint32_t node);

/* Whether it has hit as often as its `count` allows. */
bool fault_schedule_is_spent(const struct fault_schedule *schedule);

/* For a fault that starts at a time: when it first does, or NEVER. */
int64_t fault_schedule_first_ns(const struct fault_schedule *schedule);

/* Counts a start, after its interval has been drawn, and says whether it takes effect. A fault of
 * messages takes its chance, and is counted, at each message instead. */
bool fault_schedule_begins(struct fault_schedule *schedule, bool is_possible);

/* Counts a hit, unless chance or the fault's count says otherwise. */
bool fault_schedule_hits(struct fault_schedule *schedule);

/* The time from this start to the next; NEVER unless it recurs by time. */
int64_t fault_schedule_draw_interval(struct fault_schedule *schedule);

int64_t fault_schedule_draw_delay(struct fault_schedule *schedule);
