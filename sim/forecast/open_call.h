/* open_call.h: a request in a forecast, from its first attempt until it has both arrived and ended.
 */
#pragma once

#include "sim/forecast/call_times.h"

struct open_call;
typedef void call_handler(const struct open_call *call);

struct open_call {
    struct call_route route;
    void *caller;
    void *callee;
    call_handler *on_arrival; /* NULL to answer at once. */
    call_handler *on_end;     /* May be NULL. */
    int64_t sent_ns;          /* 0 for now. */

    /* What it says. */
    uint32_t step;
    union {
        uint32_t generation; /* With servers. */
        uint32_t epoch;      /* In a ring. */
    };
    union {
        uint32_t gradients; /* Of a step to apply. */
        uint32_t records;   /* For a standby. */
        uint32_t hop;       /* Of a chunk. */
        uint32_t reason;    /* To join a ring. */
    };

    /* Set by the agenda. */
    uint32_t id;
    enum status status;
    uint32_t answered_step;
    struct call_delays delays;
    struct call_schedule times;
    uint32_t revision; /* Of the timelines, when `times` was worked out; 0 if it must be again. */
    bool has_arrived;
    bool has_ended;
};

/* By its times as they were last worked out. */
static inline int64_t open_call_next_ns(const struct open_call *call)
{
    const int64_t ends_ns = call->has_ended ? PSIM_NEVER : call->times.ends_ns;
    return call->has_arrived ? ends_ns : MIN(ends_ns, call->times.arrives_ns);
}
