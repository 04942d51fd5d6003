/* text_file.h: a user's text file, line by line in UTF-8, whatever its packing, encoding and line
 * endings. Every reader of such files goes through it. */
#pragma once

#include "sim/text/problems.h"

enum { LINE_BYTES_MAX = 64 * 1000 * 1000 };

/* NULL, with an error, if it cannot be read. `path` and `problems` must outlive the file. */
struct text_file *text_file_open(const char *path, struct problems *problems);

/* The next line without its ending, which the caller may change and must not keep. NULL at the
 * end, or after an error. */
char *text_file_next(struct text_file *file);

/* In place of lines, for a file whose lines may be of any length: its next bytes, as they are in
 * a file of UTF-8. A peek gives the same and leaves them unread. Both are empty at the end. */
struct text_piece {
    const char *bytes; /* Followed by NUL. */
    size_t size;
};
struct text_piece text_file_peek(struct text_file *file);
struct text_piece text_file_next_piece(struct text_file *file);

/* Of the line last returned. */
struct place text_file_place(const struct text_file *file);
/* Of the file's bytes, once it has been read to its end. */
uint64_t text_file_hash(const struct text_file *file);

void text_file_close(struct text_file *file);
