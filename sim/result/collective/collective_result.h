/* collective_result.h: what the checks of a collective job add to its result. */
#pragma once

#include "sim/observe/collective/collective_checks.h"
#include "sim/result/result_builder.h"

/* After result_create. */
void result_add_collectives(struct result *result, const struct collective_checks *checks);
