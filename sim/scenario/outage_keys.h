/* outage_keys.h: the keys of a fault that hits its nodes together, or replays a history. */
#pragma once

#include "sim/scenario/scenario.h"

/* Works out `picked` and `unit_ns`, and reports keys that exclude each other. */
void outage_keys_check(const struct document *document, size_t section, struct fault *fault,
                       struct problems *problems);
