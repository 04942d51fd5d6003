/* environment.h: what a child finds in its environment. Each entry is "NAME=value". */
#pragma once

#include "tools/psim/launch/launch.h"

/* What Paddle's launcher would set for this pod's `node`. */
struct strings environment_of_node(const struct launch *launch, uint32_t node);

/* Adds what else the child inherits from the launcher. */
void environment_inherit(struct strings *environment);
