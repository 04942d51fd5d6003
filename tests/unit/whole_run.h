/* whole_run.h: whole runs inside a unit test. */
#pragma once

#include "sim/plan/plan.h"
#include "sim/result/result.h"

struct planned {
    struct problems problems;
    struct inputs *inputs;
    struct document *document;
    struct scenario *scenario;
    struct plan *plan; /* NULL if the scenario is refused. */
};

struct planned planned_make(const char *text, const struct psim_plugin *plugin);
void planned_free(struct planned *planned);

/* The result of a scenario given as text, or NULL if it is refused. `plugin` may be NULL. Unless
 * `said` is NULL, it receives the errors and warnings. */
struct result *result_of(const char *text, const struct psim_plugin *plugin, char **said);

/* The same as JSON, with those under "problems". A scenario that is refused has nothing else. */
json_t *run_whole(const char *text, const struct psim_plugin *plugin);
PRINTF_LIKE(1, 2) json_t *run_whole_format(const char *format, ...);

/* Whether the scenario runs and passes. If not, it prints why. */
PRINTF_LIKE(1, 2) bool scenario_passes(const char *format, ...);
