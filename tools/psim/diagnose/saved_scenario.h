/* saved_scenario.h: `psim diagnose --save`. */
#pragma once

#include "sim/run/post_mortem.h"

/* Reports an error if saving there would destroy a file of another kind. */
void saved_scenario_guard(const char *path, struct problems *problems);
void saved_scenario_write(const char *path, const struct evidence *evidence,
                          const struct post_mortem *post_mortem, struct problems *problems);
