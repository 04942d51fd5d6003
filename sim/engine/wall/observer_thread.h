/* observer_thread.h: feeds the observer on a thread of its own, so that checks, losses and the
 * record do not hold up rank 0's nodes. That thread also asks `should_stop`, which may look at the
 * listeners. */
#pragma once

#include "sim/engine/engine.h"

struct observer_thread *observer_thread_create(const struct engine_run *run);
/* Returns when the observer has had everything. */
void observer_thread_destroy(struct observer_thread *observer_thread);

/* Takes over its payload. */
void observer_thread_add(struct observer_thread *observer_thread,
                         const struct observation *observation);
/* Passes on what was added, and has `should_stop` asked. Blocks only if the thread is far behind.
 */
void observer_thread_hand_over(struct observer_thread *observer_thread);
/* The same, and closes the observer after it. */
void observer_thread_close(struct observer_thread *observer_thread, struct verdict verdict);

bool observer_thread_wants_stop(const struct observer_thread *observer_thread);
