/* series.h: a dataset that grows by rows, which it gathers a chunk at a time. Functions return
 * false if HDF5 fails. */
#pragma once

#include "sim/record/hdf.h"

struct series_shape {
    hid_t type; /* Of an element in memory. The series takes it over. */
    int rank;   /* 1 for a table; more if each row is an array of `sizes[1]` by `sizes[2]`. */
    hsize_t sizes[HDF_RANK_MAX]; /* The first is the number of rows to expect. */
};

/* All zeros is a series that is not open. */
struct series {
    hid_t dataset;
    struct series_shape shape; /* Its first size is the number of rows in the file. */
    size_t row_size;
    size_t capacity;
    size_t count;
    char *rows;
};

bool series_create(struct series *series, hid_t file, const char *path, struct series_shape shape);
bool series_add(struct series *series, const void *row);
/* Hands the gathered rows to HDF5. */
bool series_flush(struct series *series);
/* Drops the rows that were not flushed. */
bool series_close(struct series *series);
