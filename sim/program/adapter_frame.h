/* adapter_frame.h: what passes between psim and its adapter: two lengths, a JSON object and raw
 * bytes. tools/python/psim_adapter/channel.py is the other end. A frame that says `shared`
 * has its bytes at that offset of the tensor memory instead. */
#pragma once

#include "sim/fields/json.h"

/* All of these return false, or NULL, once the other end has gone. */

/* Takes over `fields`. The caller then writes `size` bytes. */
bool frame_write(int socket, json_t *fields, uint64_t size);
/* The caller then reads `*size` bytes. */
json_t *frame_read(int socket, uint64_t *size);

bool socket_write(int socket, const void *bytes, size_t size);
bool socket_read(int socket, void *bytes, size_t size);

/* "", false and 0 for a field that is absent. */
static inline const char *frame_text(const json_t *fields, const char *key)
{
    const char *text = json_string_value(json_object_get(fields, key));
    return text ? text : "";
}

static inline bool frame_flag(const json_t *fields, const char *key)
{
    return json_is_true(json_object_get(fields, key));
}

static inline uint64_t frame_count(const json_t *fields, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(fields, key));
}
