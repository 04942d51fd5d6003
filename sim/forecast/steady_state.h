/* steady_state.h: passes over the steps in which nothing new happens, at the pace of those before.
 * The stand-ins do not notice: their timelines count the steps that they have been spared. */
#pragma once

#include "sim/forecast/agenda.h"

/* Call it between two items of the agenda. */
void steady_state_skip(struct agenda *agenda);

void steady_state_note_save(struct agenda *agenda);

/* The steps that were skipped since the last save are to be done again. */
void steady_state_roll_back(struct agenda *agenda);
