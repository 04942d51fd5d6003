/* environment.h: what a child finds in its environment. Each entry is "NAME=value". */
#pragma once

#include "tools/psim/launch/launch.h"

/* What Paddle's launcher and torchrun would set for this pod's `node`. */
struct strings environment_of_node(const struct launch *launch, uint32_t node);
/* Reports a variable that is too long for any program to be given. */
void environment_check(const struct launch *launch, uint32_t node, struct problems *problems);

/* Adds what makes it part of a watched job. */
void environment_add_watch(struct strings *environment, const struct launch *launch, uint32_t node);

/* Adds what else the child inherits from the launcher. */
void environment_inherit(struct strings *environment);
