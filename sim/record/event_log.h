/* event_log.h: the listener that prints a run as it happens, one readable line an event. The run
 * must trace its messages. */
#pragma once

#include "sim/observe/listener.h"

struct listener *event_log_begin(FILE *file, const struct description *description,
                                 struct step_range steps);
void event_log_end(struct listener *listener);
