/* paddle_calls.h: what this pod's Paddle trainers are doing, as their frames tell: the calls that
 * they wait for, and their steps. No frame names a step, so they are counted. */
#pragma once

#include "tools/psim/launch/injector.h"
#include "tools/psim/launch/paddle_frame.h"

struct paddle_call {
    const void *connection; /* NULL once that has broken. */
    uint64_t id;
    struct passage request;
    uint64_t command;
    int64_t sent_ns;
    uint32_t replies_due; /* From the server: one for each copy that it got. */
    bool is_open;         /* The trainer has had no reply. */
};

struct paddle_trainer {
    VECTOR(struct paddle_call) calls; /* The oldest first. */
    struct passage awaited;           /* Its `to` is NO_NODE while the trainer works. */
    uint32_t step;
    uint32_t serial;
    uint32_t sparse_pulls;
    bool is_sync, is_geo;
};

struct paddle_calls {
    struct injector *injector;
    struct paddle_trainer *trainers; /* By node. */
    uint32_t *updates;               /* By server: those that this pod's trainers know of. */
    uint64_t dense_bytes;            /* Of a push to server:0. */
    bool is_geo;
};

struct paddle_calls paddle_calls_make(struct injector *injector);
void paddle_calls_free(struct paddle_calls *calls);

/* The relay has read a frame. Fills in what the passage is, beyond its two ends. */
void paddle_calls_read(struct paddle_calls *calls, const void *connection,
                       const struct paddle_frame *frame, struct passage *passage, int64_t now_ns);
/* It is about to pass a copy of it on. */
void paddle_calls_deliver(struct paddle_calls *calls, const void *connection, uint64_t id,
                          const struct passage *passage, int64_t now_ns);
void paddle_calls_break(struct paddle_calls *calls, uint32_t caller, const void *connection);

/* The call that the node has waited for longest, or NULL. */
const struct paddle_call *paddle_calls_oldest(const struct paddle_calls *calls, uint32_t node,
                                              int64_t now_ns);
/* The last call that broke and was not made again, or NULL. */
const struct paddle_call *paddle_calls_broken(const struct paddle_calls *calls, uint32_t node);
/* Its process has started anew. */
void paddle_calls_forget(struct paddle_calls *calls, uint32_t node);
