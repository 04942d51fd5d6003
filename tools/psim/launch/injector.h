/* injector.h: a scenario's faults, done to this pod's children and to the messages that its relay
 * carries, at their times, steps and messages. */
#pragma once

#include "sim/plan/fault_schedule.h"
#include "tools/psim/launch/child.h"

/* One fault at one node. */
struct injection {
    struct fault_schedule schedule;
    uint32_t node;
    struct child *child; /* NULL on another pod, where only its messages can be hit. */
    int64_t next_ns;
    uint32_t next_step; /* From which its moment can come; 0 if it waits for no step. */
    bool is_active;
    int64_t ends_ns;
    uint32_t last_step; /* Of an active fault that lasts some steps; otherwise 0. */
};

struct injector {
    struct launch *launch;
    VECTOR(struct injection) injections;
    uint32_t *steps;         /* By node. */
    struct child **children; /* By node; NULL on other pods. */
    int64_t first_hit_ns;    /* NEVER before it. */
};

/* Reports each fault, or part of one, that cannot be done to a real process. */
void injector_check(const struct scenario *scenario, struct problems *problems);
bool injector_needs_steps(const struct scenario *scenario);
/* Whether it has a fault of messages, or a network to impose. */
bool injector_needs_relay(const struct scenario *scenario);

static inline bool injector_needs_watch(const struct scenario *scenario)
{
    return injector_needs_steps(scenario) || injector_needs_relay(scenario);
}

struct injector injector_create(struct launch *launch, struct child *children, size_t count);
void injector_free(struct injector *injector);

/* Does what is due, and returns when there is more. */
int64_t injector_advance(struct injector *injector, int64_t now_ns);
void injector_at_step(struct injector *injector, uint32_t node, uint32_t step, int64_t now_ns);

/* How often each fault has hit, as a list in the scenario's order. */
json_t *injector_hits(const struct injector *injector);

/* ---- Messages ---- */

enum { PASSAGE_COPIES_MAX = 16, OPAQUE_TYPE = UINT8_MAX };

/* A frame, or some bytes of a stream that has none, on the way between two nodes. */
struct passage {
    uint32_t from;
    uint32_t to;
    uint8_t type; /* Of PS_PROTOCOL, or OPAQUE_TYPE. */
    uint32_t step;
    uint32_t serial; /* Of a dense push; otherwise 0. */
};

struct passage_fate {
    uint32_t copies;
    int64_t delays_ns[PASSAGE_COPIES_MAX];
    bool resets;
};

/* `node` is about to send or receive it, or has. */
void injector_at_message(struct injector *injector, uint32_t node, const struct passage *passage,
                         bool is_before, int64_t now_ns);
/* What every fault but a partition makes of it. */
struct passage_fate injector_strike(struct injector *injector, const struct passage *passage,
                                    int64_t now_ns);
/* Whether a partition is in its way. With `is_news`, that counts as a hit. */
bool injector_blocks(struct injector *injector, const struct passage *passage, bool is_news,
                     int64_t now_ns);

/* Of a message, as `node` sees it. */
void passage_sight(const struct launch *launch, const struct passage *passage, uint32_t node,
                   struct observation observation);
