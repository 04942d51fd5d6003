/* scenario_fit.h: fits a scenario to the real job, whose processes play its nodes. */
#pragma once

#include "tools/psim/cli/workspace.h"
#include "tools/psim/launch/launch.h"

/* What [cluster] says, with a simulation's defaults. False if there is no such section. */
bool scenario_fit_wish(const struct document *document, struct cluster *cluster);

/* The scenario for the launch's job. NULL if it says another shape, or asks what only a
 * simulation can do. */
struct scenario *scenario_fit_bind(const struct workspace *workspace,
                                   const struct document *document, const struct launch *launch,
                                   struct problems *problems);
