/* facts.h: what was read from a file and how, for the summary. It names no path. */
#pragma once

#include "sim/fields/field.h"

struct skipped_lines {
    int64_t count;
    VECTOR(int64_t) first;
};

struct test_facts {
    int64_t rows;
    struct skipped_lines skipped;
};

struct data_facts {
    char *format;
    bool is_from_file;
    char *label;
    int64_t label_column;
    VECTOR(char *) class_names;
    VECTOR(char *) ignored;
    VECTOR(char *) slot_columns;
    int64_t empty_values, empty_ids;
    int64_t files;
    struct skipped_lines skipped;
    struct test_facts *test;
    int64_t rows, features, slots, classes;
    bool standardized;
    char *description;
};

struct trace_facts {
    char *column;
    int64_t rows, workers;
    struct skipped_lines skipped;
    char *description;
};

extern const struct field DATA_FIELDS[], TRACE_FIELDS[];
