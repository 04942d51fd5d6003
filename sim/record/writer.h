/* writer.h: puts a record's contents into its file. The first failure is kept, and every call after
 * it does nothing, so only `writer_close` needs checking. */
#pragma once

#include "sim/observe/listener.h"
#include "sim/record/tables.h"

#define RECORD_BYTES_MAX UINT64_C(100000000000)

struct writer_setup {
    const char *path;
    const struct description *description;
    const char *source;  /* The scenario file's text, before any override. */
    uint64_t most_bytes; /* RECORD_BYTES_MAX, except in tests. */
};

/* Puts an empty record at the path, unless another kind of file is there. NULL after an error. */
struct writer *writer_open(struct writer_setup setup, struct problems *problems);

void writer_add_row(struct writer *writer, enum record_table table, const void *row);
/* If the description has no model, the first snapshot with values names the variables: its ids are
 * the rows and columns of each, and its text their names. Later ones may add more, which are left
 * out. */
void writer_add_snapshot(struct writer *writer, const struct snapshot *snapshot);
void writer_add_summary(struct writer *writer, const char *summary);

/* Brings the file at the path up to date, if it has been long enough. False once it has failed. */
bool writer_tend(struct writer *writer);

/* Brings it up to date for the last time. False, with an error, if anything has failed. */
bool writer_close(struct writer *writer, struct problems *problems);
