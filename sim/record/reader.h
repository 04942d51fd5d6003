/* reader.h: reading a record. Node and fault numbers, flags and strings are checked before they are
 * handed over. A foreign, newer or damaged file is reported once, by name, in `problems`. */
#pragma once

#include "sim/record/tables.h"
#include "sim/result/result.h"
#include "sim/text/problems.h"
#include "src/ps/protocol/job.h"

#include <jansson.h>

struct record_variable {
    char *name;
    uint32_t rows;
    uint32_t columns; /* 1 for a vector. */
};

struct record {
    char *path;
    char *psim_version;
    char *scenario;        /* It replays the run. */
    char *scenario_file;   /* As the user named it. */
    char *scenario_source; /* That file's text, which lines in the summary refer to. */
    struct cluster cluster;
    json_t *faults;        /* A list of {"name", "kind", "line"}. */
    struct result *result; /* NULL if the run was killed, or is still going. */

    struct {
        size_t count;
        uint32_t *update;
        uint32_t *generation;
        double *time;
        double *loss; /* NaN without a model. */
    } snapshots;
    VECTOR(struct record_variable) variables;
    uint32_t sparse_width; /* 0 without a sparse table. */
    uint64_t sparse_row_count;
    uint64_t row_counts[TABLE_COUNT];

    struct record_file *file;
};

/* NULL after an error. `problems` must outlive the record: later reads report there too. */
struct record *record_open(const char *path, struct problems *problems);
void record_close(struct record *record);

/* NULL if it has none of that name. */
const struct record_variable *record_find_variable(const struct record *record, const char *name);

/* These return false, or NULL, after an error. */

/* Rows [first, first + count), as the table's own struct. */
bool record_read_rows(struct record *record, enum record_table table, uint64_t first, size_t count,
                      void *rows);
/* All row_counts[table] rows, in a new array. /barriers and /events can have millions. */
void *record_read_table(struct record *record, enum record_table table);
bool record_read_variable(struct record *record, const struct record_variable *variable,
                          size_t snapshot, float *values);
/* Each takes sparse_row_size(sparse_width) bytes. */
bool record_read_sparse_rows(struct record *record, uint64_t first, size_t count, void *rows);

/* Reads every table through, for a caller that would not otherwise meet damage in them. */
bool record_check_tables(struct record *record);

/* Reports `what` as the damage, and returns false. */
bool record_damaged(struct record *record, const char *what);

/* Whether some version of psim wrote the file. */
bool record_is_one(const char *path);
