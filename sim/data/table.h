/* table.h: a CSV file or its like, row by row. Training tables and traces both come through it. */
#pragma once

#include "sim/data/cells.h"
#include "sim/data/dialect.h"

#define NO_COLUMN SIZE_MAX

struct table {
    struct source *source;
    struct dialect dialect;
    struct cells names; /* None without a header. */
    struct text header;
    struct cells row;       /* At least the dialect's width. */
    const char *part;       /* The path of the file that the last row was in. */
    uint64_t rows;          /* So far. */
    bool starts_with_class; /* Then "Total" in the first column is one. Set by the caller. */
};

/* False after an error. It must be closed either way. */
bool table_open(struct table *table, struct source *source, struct dialect_hints hints);
void table_close(struct table *table);

/* Moves to the next row. False at the end, or once there is an error; having no rows is one. */
bool table_next(struct table *table);

/* Whether the cells repeat the header, as where files were joined. */
bool table_is_header(const struct table *table, const struct cells *cells);

/* "" without a header. */
const char *table_name(const struct table *table, size_t column);
/* The first column of that name, or NO_COLUMN. */
size_t table_named(const struct table *table, const char *name);
/* By a name, or a number from 1. If there is none, reports so for `key`, at `place`. */
size_t table_find(const struct table *table, const char *column, const char *key,
                  struct place place);

/* Reports an error about a cell of the row, frees `cause` and returns false. */
bool table_refuse_cell(struct table *table, size_t column, char *cause);
