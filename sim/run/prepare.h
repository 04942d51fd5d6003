/* prepare.h: from a scenario to a plan that is ready to run. */
#pragma once

#include "sim/plan/plan.h"

/* plan_create, and then the first parameters: from the record that [model] init names, or a
 * Python model's own. */
struct plan *plan_prepare(struct scenario *scenario, struct inputs *inputs,
                          struct problems *problems);

/* plan_create for a scenario that has a script, whose fork server it starts if need be. */
struct plan *plan_prepare_script(struct scenario *scenario, struct inputs *inputs,
                                 struct script *script, struct problems *problems);
