/* tables.h: the record's tables, as rows in memory and as columns in the file. Times are seconds.
 * A node is its number: servers first, then trainers, then heters; -1 is none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RECORD_FORMAT_VERSION = 1 };

enum record_table {
    TABLE_BARRIERS,   /* struct barrier_row, in time order */
    TABLE_EVENTS,     /* struct event_row, in time order */
    TABLE_NODES,      /* struct node_row; this and the rest are empty until the run has ended */
    TABLE_TIMELINE,   /* struct span_row, by node and then time */
    TABLE_OVERVIEW,   /* struct overview_row, by node and then time */
    TABLE_STEP_TIMES, /* struct bin_row, ascending */
    TABLE_STALENESS,  /* struct bin_row, ascending */
    TABLE_GOODPUT,    /* struct goodput_row, by trainer */
    TABLE_PROGRESS,   /* struct progress_row, in time order */
    TABLE_COUNT,
};

struct barrier_row {
    double opened; /* The first arrival. */
    double time;   /* The release or the timeout. */
    uint32_t step;
    uint32_t arrived;
    uint32_t expected;
    int32_t last_arriver;
    char phase[7]; /* "send" or "fetch" */
    bool timed_out;
};

struct event_row {
    double time;
    int32_t node;
    int32_t peer;
    uint32_t step;
    int32_t fault; /* Its place among the scenario's faults, or -1. */
    char kind[12];
    char detail[20]; /* A message's type, or where a node was waited for. */
};

struct node_row {
    char node[16];
    double computing, transferring, waiting, down;
    double link_busy, kept_waiting;
    uint32_t step, computed, applied, discarded, lost, rolled_back;
};

struct span_row {
    double start;
    double end;
    int32_t node;
    uint32_t step;
    uint8_t activity; /* enum time_category, below CATEGORY_ABSENT */
    bool after_gap;   /* Spans of this node were left out before this one. */
};

struct overview_row {
    double start;
    double end;
    double computing, transferring, waiting, down;
    int32_t node;
};

/* What went into a trainer's gradients that were applied and kept. */
struct goodput_row {
    double start;
    double useful;
    uint64_t rows;
    int32_t node;
    uint32_t threads;
};

struct progress_row {
    double start;
    double end;
    double trainers; /* The mean number that were up. */
    uint64_t applied;
};

/* `count` values were `value`, or at most 0.4% less. */
struct bin_row {
    double value;
    uint64_t count;
};

enum column_type {
    COLUMN_DOUBLE,
    COLUMN_UINT32,
    COLUMN_UINT64,
    COLUMN_NODE,
    COLUMN_NODE_OR_NONE,
    COLUMN_FAULT_OR_NONE,
    COLUMN_TEXT,
    COLUMN_FLAG,
    COLUMN_ACTIVITY,
    COLUMN_FLOATS,
};

struct column {
    const char *name;
    enum column_type type;
    size_t offset;
    size_t size;
};

struct table_format {
    const char *path;
    size_t row_size;
    struct column columns[14]; /* Ends with an entry of zeros. */
    bool is_optional;          /* A record without it reads as one in which it is empty. */
};

extern const struct table_format TABLE_FORMATS[TABLE_COUNT];
extern const char *const ACTIVITY_NAMES[]; /* By enum time_category; ends with NULL. */

/* A row of the sparse table, as it was from one snapshot on. */
struct sparse_row {
    uint64_t snapshot;
    uint64_t id;
    float row[];
};

/* Rows lie end to end, and each begins with 64-bit numbers. */
static inline size_t sparse_row_size(uint32_t width)
{
    return sizeof(struct sparse_row) + ((size_t)width + width % 2) * sizeof(float);
}

struct table_format sparse_table_format(uint32_t width);

#define SPARSE_TABLE_NAME "embedding"
