/* call_times.h: how a request fares, through all its attempts, among the windows of two timelines.
 * The same question gets the same answer until a window opens or closes. */
#pragma once

#include "sim/forecast/timeline.h"

struct call_route {
    struct timeline *from;
    struct timeline *to;
    enum message_kind kind;
    const struct rpc_policy *policy;
};

/* Until each of these, the receiver says "still waiting". */
struct call_delays {
    int64_t listens_ns; /* It takes no request before. */
    int64_t answers_ns;
    bool is_undecided; /* That depends on when it comes, so the times end with its arrival. */
};

struct call_times {
    int64_t arrives_ns; /* When the receiver takes the request, or NEVER. */
    int64_t ends_ns;    /* NEVER if the caller waits for good, or crashes first. */
    bool has_failed;    /* It has run out of attempts. */
};

struct call_times call_times(struct timelines *all, uint32_t id, struct call_route route,
                             int64_t sent_ns, struct call_delays delays);

/* When a message that is sent once is taken, or NEVER. */
int64_t message_arrives_ns(struct timelines *all, struct call_route route, int64_t sent_ns);

struct heartbeats {
    int64_t first_ns;
    int64_t every_ns;
    int64_t stop_ns;
    int64_t heard_ns; /* As far as is known. */
};

/* When the last of them that has come by `now_ns` came. */
int64_t heartbeats_heard_ns(struct timelines *all, struct call_route route, struct heartbeats beats,
                            int64_t now_ns);
