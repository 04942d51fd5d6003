/* turns.h: ranks that run one at a time, in the order of their events. The turn passes straight to
 * the rank with the next event, where an exchange between all ranks would cost far more than the
 * few events of a window. */
#pragma once

#include "sim/engine/engine.h"

/* What the rank whose turn it is knows of the run, beside its world's totals and its termination.
 */
struct turn {
    int64_t window_end_ns;
    int64_t last_ns; /* Of the last event that has run. */
};

/* Collective, once the worlds have begun. It is then rank 0's turn. */
struct turns *turns_create(struct engine_run *run, struct termination *termination);
void turns_destroy(struct turns *turns);

/* On a rank whose turn it is not. False if the run is decided, and there are no more turns. */
bool turns_await(struct turns *turns, struct turn *turn);

/* The rest are for the rank whose turn it is. */

void turns_export(struct turns *turns, const struct event *event);
/* Gives the world's observations to the termination check, and sends them on their way. */
void turns_drain(struct turns *turns);

/* Whether the next event of all is this rank's, and it need not give way to rank 0. */
bool turns_may_go_on(const struct turns *turns);
int64_t turns_next_time(const struct turns *turns);

void turns_pass(struct turns *turns, struct turn turn);
/* Leaves the totals with this rank's world alone, and the verdict with all. */
void turns_end(struct turns *turns);
