/* window_exchange.h: the one exchange between the virtual engine's windows. Each rank sends every
 * other its messages, its outlook and its lifecycle observations; rank 0 gets all observations. */
#pragma once

#include "sim/engine/engine.h"
#include "sim/engine/wire.h"

/* The state of one rank, or of all together. */
struct outlook {
    struct liveness liveness;
    int64_t next_ns;
    int64_t last_ns; /* Of the last event that has run. */
    uint64_t messages;
    uint64_t mpi_messages;
    uint64_t wants_stop;
};

struct window_exchange *window_exchange_create(struct engine_run *run,
                                               struct termination *termination);
void window_exchange_destroy(struct window_exchange *exchange);

void window_exchange_export(struct window_exchange *exchange, const struct event *event);
/* Files the world's observations under the key of the event that made them. */
void window_exchange_stamp(struct window_exchange *exchange, struct event_key key);

/* Collective. Turns this rank's outlook into that of all, and feeds the termination check and the *
 * sink in the order that one rank alone would have. */
void window_exchange_run(struct window_exchange *exchange, struct outlook *outlook);
