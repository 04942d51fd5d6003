/* byte_stream.h: the bytes of a file or a pipe, unpacked if they are gzip. */
#pragma once

#include "sim/text/problems.h"

enum { GZIP_RATIO_MAX = 200 };
#define UNPACKED_BYTES_MAX UINT64_C(100000000000)

/* NULL, with an error, if it cannot be read. `path` and `problems` must outlive the stream. */
struct byte_stream *byte_stream_open(const char *path, struct problems *problems);
void byte_stream_close(struct byte_stream *stream);

/* Fills `bytes`, except at the end or after an error, and returns how many it gave. */
size_t byte_stream_read(struct byte_stream *stream, char *bytes, size_t size);
bool byte_stream_failed(const struct byte_stream *stream);

/* Of the bytes read so far, as they are on disk: what `xxhsum -H3` prints. */
uint64_t byte_stream_hash(const struct byte_stream *stream);
