/* transport.h: carries frames between ranks on non-blocking MPI, in order for each pair. Frames
 * share small packets. A large payload goes apart, from and to where it lives, without a copy. */
#pragma once

#include "sim/engine/ranks.h"
#include "sim/engine/wall/frame.h"
#include "sim/engine/wall/run_clock.h"

/* Packets are stamped by `clock`, and it hears the stamps of those that arrive. */
struct transport *transport_create(struct ranks ranks, struct run_clock *clock);
/* Once every frame to this rank has come. Waits for those that it has sent. */
void transport_destroy(struct transport *transport);

/* The frame leaves with the next flush. The transport takes its own reference to the payload. */
void transport_send(struct transport *transport, struct frame *frame);
/* The same, but it may wait until something else goes to that rank. */
void transport_send_later(struct transport *transport, struct frame *frame);
void transport_flush(struct transport *transport);

/* Lets MPI work once. False if nothing came of it. */
bool transport_poll(struct transport *transport);
/* The next frame that a poll has brought, whose payload is then the caller's. False if none. */
bool transport_receive(struct transport *transport, struct frame *frame);

/* Whether anything is partly sent or received, and so needs polls to go on. */
bool transport_is_carrying(const struct transport *transport);

/* Call it once a tick: for how long that rank has been silent. Ticks that this rank has itself
 * slept through do not count, so suspending a whole job blames nobody. */
int64_t transport_count_silence(struct transport *transport, uint32_t rank);
