/* casting.h: fits a scenario to the real job, whose processes play its nodes. */
#pragma once

#include "tools/launch/launch.h"
#include "tools/psim/workspace.h"

/* What [cluster] says, with a simulation's defaults. False if there is no such section. */
bool casting_wish(const struct document *document, struct cluster *cluster);

/* The scenario for a job of this shape. NULL if it says another shape, or asks what only a
 * simulation can do. */
struct scenario *casting_bind(const struct workspace *workspace, const struct document *document,
                              const struct cluster *cluster, struct problems *problems);
