/* events.h: the observations that a reader of a run cares about, under their public names: faults,
 * timeouts and changes of membership. The record, the trace and --verbose share them. */
#pragma once

#include "sim/record/tables.h"
#include "src/node/message.h"
#include "src/node/observation.h"

/* The OBS_BITs of those that can be events. */
uint64_t event_kinds(void);

/* False if it is no event after all, like a node's first start. */
bool event_describe(const struct protocol *protocol, const struct observation *observation,
                    struct event_row *row);

/* "send_barrier", "ring" and so on. */
const char *wait_point_name(enum wait_point point);
