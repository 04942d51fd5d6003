/* controller.h: rank 0's part in a run on the wall clock. It polls the ranks in rounds. When all
 * have answered, it knows everything up to the earliest answer, and shows that to the termination
 * and the observer. Its calls then lead the ranks through the stages that end the run. */
#pragma once

#include "sim/engine/engine.h"
#include "sim/engine/wall/frame.h"

struct controller *controller_create(struct engine_run *run);
/* Sets the run's results. */
void controller_finish(struct controller *controller);

/* Takes over its payload. */
void controller_hear_observation(struct controller *controller, uint32_t rank,
                                 const struct observation *observation);
void controller_hear_answer(struct controller *controller, uint32_t rank,
                            const struct rank_status *answer);
void controller_tick(struct controller *controller);

/* The call that must now go to every rank, rank 0 too; or NULL. */
const struct status_request *controller_next_call(struct controller *controller);
bool controller_awaits(const struct controller *controller, uint32_t rank);
bool controller_wants_stop(const struct controller *controller);
bool controller_is_done(const struct controller *controller);

/* Ends the run without that rank. Its nodes have crashed, when it was last heard of. */
void controller_lose(struct controller *controller, uint32_t rank);
/* Ends the run without the others, for whom rank 0 was the lost one. */
void controller_accept_abandonment(struct controller *controller);
bool controller_is_without(const struct controller *controller, uint32_t rank);
