/* steady_state.h: passes over the steps in which nothing new happens, at the pace of those before.
 * The stand-ins do not notice: their timelines count the steps that they have been spared. */
#pragma once

#include "sim/forecast/agenda.h"

/* Call it between two items of the agenda. */
void steady_state_skip(struct agenda *agenda);

/* For a job that starts again from its first step. */
void steady_state_undo(struct agenda *agenda);
