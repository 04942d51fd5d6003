/* source.h: a data file as its lines that are not blank, read once from start to end, so that a
 * pipe will do. The first of them can be looked at beforehand, to tell how the file is written.
 * The files of a folder or a pattern are read as one. */
#pragma once

#include "sim/data/facts.h"
#include "sim/data/numeral.h"
#include "sim/text/parts.h"
#include "sim/text/text_file.h"

enum { ROWS_MAX = 1000 * 1000 * 1000, SKIPPED_LISTED = 20 };

struct source_line {
    char *text; /* A quoted cell may have joined several lines of the file. */
    struct place place;
};

struct source {
    const char *path;
    struct parts parts;
    size_t parts_opened;
    struct text_file *file; /* NULL between parts. */
    struct problems *problems;
    size_t earlier_errors;
    struct place place; /* Of the line last returned. */
    struct notation notation;

    VECTOR(struct source_line) sample;
    size_t sample_taken;
    struct text joined;

    uint64_t skipped_count;
    uint64_t skipped[SKIPPED_LISTED]; /* The first, ascending. */
};

/* False after an error, such as that the file is empty. It must be closed either way. */
bool source_open(struct source *source, const char *path, enum decimal_mark decimal,
                 struct problems *problems);
void source_close(struct source *source);

/* The caller may change it and must not keep it. NULL at the end, or once there is an error. */
char *source_next(struct source *source);
/* Notes that the line last returned holds no row. */
void source_skip(struct source *source);

/* Reports an error at the line last returned, and returns false. */
PRINTF_LIKE(2, 3) bool source_refuse(struct source *source, const char *format, ...);
static inline bool source_failed(const struct source *source)
{
    return source->problems->error_count > source->earlier_errors;
}

/* VECTOR_RESERVE for what grows with the file. False, with an error, if memory is short. */
#define SOURCE_RESERVE(source, vector, more)                                                      \
    ((vector).count + (more) <= (vector).capacity ||                                              \
     ((vector).items = source_grow(source, (vector).items, &(vector).capacity,                    \
                                   (vector).count + (more), sizeof(__typeof__(*(vector).items))), \
      (vector).count + (more) <= (vector).capacity))
void *source_grow(struct source *source, void *items, size_t *capacity, size_t needed, size_t size);

/* Adds "skipped" and "skipped_lines" to `facts`, and the same in words, if any, to `words`. */
void source_describe_skipped(const struct source *source, struct skipped_lines *skipped,
                             struct text *words);
