/* json_stream.h: reads JSON a piece at a time, so that a trace of gigabytes costs only the memory
 * of the few events that matter. */
#pragma once

#include "sim/evidence/datum.h"
#include "sim/text/byte_stream.h"

/* Whether to keep a dictionary that is an item of the top list, or of a list in the top
 * dictionary. */
typedef bool json_filter(struct datum item);

/* `head` is what has been read from the stream so far. Returns NULL, or why not, in a new string.
 */
char *json_stream_parse(const char *head, size_t size, struct byte_stream *stream,
                        json_filter *filter, struct datum_arena *arena, struct datum *top);
