/* script_replay.h: what running a script again can tell. */
#pragma once

#include "sim/run/run.h"

extern const char NOT_REPEATABLE[];

/* Runs it with a trace of a culprit's lines and another rank's, and adds where they parted to the
 * incident; or else the warning that the run did not repeat. Returns the step, or 0. */
uint32_t script_add_parting(const struct plan *plan, const struct run_options *options,
                            struct result *result);
