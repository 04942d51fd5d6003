/* scribe.h: feeds the observer on a thread of its own, so that checks, losses and the record do not
 * hold up rank 0's nodes. That thread also asks `should_stop`, which may look at the listeners. */
#pragma once

#include "sim/engine/engine.h"

struct scribe *scribe_create(const struct engine_run *run);
/* Returns when the observer has had everything. */
void scribe_destroy(struct scribe *scribe);

/* Takes over its parcel. */
void scribe_add(struct scribe *scribe, const struct observation *observation);
/* Passes on what was added, and has `should_stop` asked. Blocks only if the thread is far behind.
 */
void scribe_hand_over(struct scribe *scribe);
/* The same, and closes the observer after it. */
void scribe_close(struct scribe *scribe, struct verdict verdict);

bool scribe_wants_stop(const struct scribe *scribe);
