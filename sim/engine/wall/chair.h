/* chair.h: rank 0's part in a run on the wall clock. It calls the roll in rounds. When all have
 * answered, it knows everything up to the earliest answer, and shows that to the referee and the
 * observer. Its calls then lead the ranks through the stages that end the run. */
#pragma once

#include "sim/engine/engine.h"
#include "sim/engine/wall/letter.h"

struct chair *chair_create(struct engine_run *run);
/* Sets the run's results. */
void chair_finish(struct chair *chair);

/* Takes over its parcel. */
void chair_hear_observation(struct chair *chair, uint32_t rank,
                            const struct observation *observation);
void chair_hear_answer(struct chair *chair, uint32_t rank, const struct answer *answer);
void chair_tick(struct chair *chair);

/* The call that must now go to every rank, rank 0 too; or NULL. */
const struct call *chair_next_call(struct chair *chair);
bool chair_awaits(const struct chair *chair, uint32_t rank);
bool chair_wants_stop(const struct chair *chair);
bool chair_is_done(const struct chair *chair);

/* Ends the run without that rank. Its nodes have crashed, when it was last heard of. */
void chair_lose(struct chair *chair, uint32_t rank);
/* Ends the run without the others, for whom rank 0 was the lost one. */
void chair_accept_desertion(struct chair *chair);
bool chair_is_without(const struct chair *chair, uint32_t rank);
