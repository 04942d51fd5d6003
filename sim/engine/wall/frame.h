/* frame.h: what the wall engine's ranks tell each other. They all run the same program. */
#pragma once

#include "sim/world/world.h"
#include "src/base/duration.h"

/* How often rank 0 polls the ranks, and how often every rank shows that it is alive. */
#define TICK_NS (20 * MILLISECOND)

/* What rank 0 wants of every rank. A run passes through these in order. */
enum stage {
    STAGE_RUNNING,
    STAGE_HALTED,        /* Run no more events. */
    STAGE_DRAINING,      /* Take in what is still on its way; of a completed job, run the shutdown
                            messages. */
    STAGE_DUMPING_STATE, /* Have the nodes show what they hold. */
    STAGE_OVER,          /* This call and its answer are the last frames. */
    STAGE_CLOSED,        /* The controller has had every answer to it. Never sent. */
};

struct status_request {
    enum stage stage;
    bool delivers_shutdown;
    bool has_lost_ranks;
    int64_t ended_ns;
};

/* The answer to a call. It follows all that the rank has observed before `time_ns`. */
struct rank_status {
    int64_t time_ns;
    /* Its `pending` includes the messages exported less those imported, and may wrap around: only
     * the sum over all ranks has a meaning. */
    struct liveness liveness;
    uint64_t messages;
    uint64_t exported;
    uint64_t imported;
    bool has_events;
    bool wants_stop;
};

enum frame_kind {
    FRAME_MESSAGE,
    FRAME_OBSERVATION,
    FRAME_STATUS_REQUEST,
    FRAME_STATUS,
    FRAME_ALIVE,
    FRAME_ABANDONMENT, /* The sender has given up on the receiver, which finds this if it wakes. */
};

struct frame {
    enum frame_kind kind;
    uint32_t rank; /* The other end. */
    union {
        struct event event;
        struct observation observation;
        struct status_request call;
        struct rank_status answer;
    };
};

/* Where the frame keeps its payload, or NULL if it is of a kind that has none. */
static inline struct payload **frame_payload(struct frame *frame)
{
    if (frame->kind == FRAME_MESSAGE) return &frame->event.message.payload;
    if (frame->kind != FRAME_OBSERVATION || !observation_has_payload(&frame->observation))
        return NULL;
    return &frame->observation.payload;
}
