/* whole_run.h: whole runs inside a unit test. */
#pragma once

#include "sim/result/json.h"

/* The summary of a scenario given as text, with its errors and warnings under "problems". A
 * scenario that is refused has nothing else. `plugin` may be NULL. */
json_t *run_whole(const char *text, const struct psim_plugin *plugin);
PRINTF_LIKE(1, 2) json_t *run_whole_format(const char *format, ...);

/* Whether the scenario runs and passes. If not, it prints why. */
PRINTF_LIKE(1, 2) bool scenario_passes(const char *format, ...);
