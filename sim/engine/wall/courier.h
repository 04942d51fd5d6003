/* courier.h: carries letters between ranks on non-blocking MPI, in order for each pair. Letters
 * share small envelopes. A large parcel goes apart, from and to where it lives, without a copy. */
#pragma once

#include "sim/engine/ranks.h"
#include "sim/engine/wall/letter.h"
#include "sim/engine/wall/run_clock.h"

/* Envelopes are stamped by `clock`, and it hears the stamps of those that arrive. */
struct courier *courier_create(struct ranks ranks, struct run_clock *clock);
/* Once every letter to this rank has come. Waits for those that it has sent. */
void courier_destroy(struct courier *courier);

/* The letter leaves with the next flush. The courier takes its own reference to the parcel. */
void courier_send(struct courier *courier, struct letter *letter);
/* The same, but it may wait until something else goes to that rank. */
void courier_send_later(struct courier *courier, struct letter *letter);
void courier_flush(struct courier *courier);

/* Lets MPI work once. False if nothing came of it. */
bool courier_poll(struct courier *courier);
/* The next letter that a poll has brought, whose parcel is then the caller's. False if none. */
bool courier_receive(struct courier *courier, struct letter *letter);

/* Whether anything is partly sent or received, and so needs polls to go on. */
bool courier_is_carrying(const struct courier *courier);

/* Call it once a tick: for how long that rank has been silent. Ticks that this rank has itself
 * slept through do not count, so suspending a whole job blames nobody. */
int64_t courier_count_silence(struct courier *courier, uint32_t rank);
