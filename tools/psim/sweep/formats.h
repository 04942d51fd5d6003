/* formats.h: a sweep's result, which is the object that --json prints, in its other forms. */
#pragma once

#include "sim/fields/json.h"

/* For people. It leaves out the columns that have nothing to say. */
void sweep_print_table(const json_t *sweep);
/* A header and a row per arm. The columns depend on the command line alone. */
void sweep_print_csv(const json_t *sweep);
