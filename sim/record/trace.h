/* trace.h: the listener that writes a run as Chrome trace events, which Perfetto draws. The run
 * must trace its messages. */
#pragma once

#include "sim/observe/listener.h"

/* Only what belongs to `steps` goes into `file`, which stays the caller's to check and close. */
struct listener *trace_begin(FILE *file, const struct description *description,
                             struct step_range steps);
/* Completes the JSON, and frees the listener. */
void trace_end(struct listener *listener);
