/* call_times.h: how a request fares, through all its attempts, among the windows of two timelines.
 * The same question gets the same answer until a window opens or closes. */
#pragma once

#include "sim/forecast/fault_timeline.h"

struct call_route {
    struct fault_timeline *from;
    struct fault_timeline *to;
    enum message_kind kind;
    const struct rpc_policy *policy;
};

/* A repeat that comes before either time is answered "still waiting". */
struct call_delays {
    int64_t listens_ns; /* When the receiver begins to take requests. */
    int64_t answers_ns;
    bool is_undecided; /* The answer is not known before the arrival, so look no further. */
};

struct call_schedule {
    int64_t arrives_ns; /* When the receiver takes the request, or NEVER. */
    int64_t ends_ns;    /* NEVER if the caller waits for good, or crashes first. */
    bool has_failed;    /* It has run out of attempts. */
    bool is_unknown;    /* By `ends_ns` it has made too many to follow. */
};

struct call_schedule call_times(struct fault_timelines *all, uint32_t id, struct call_route route,
                                int64_t sent_ns, struct call_delays delays);

/* When a message that is sent once is taken, or NEVER. */
int64_t message_arrives_ns(struct fault_timelines *all, struct call_route route, int64_t sent_ns);

struct heartbeats {
    int64_t first_ns;
    int64_t every_ns;
    int64_t stop_ns;
    int64_t heard_ns; /* As far as is known. */
};

/* When the last of them that has come by `now_ns` came. */
int64_t heartbeats_heard_ns(struct fault_timelines *all, struct call_route route,
                            struct heartbeats beats, int64_t now_ns);
