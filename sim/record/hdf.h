/* hdf.h: what the record's writer and reader both need of HDF5. A call that is given a negative
 * identifier fails in turn, so it is enough to check the last of a chain. */
#pragma once

#include "sim/record/tables.h"

#include <hdf5.h>

enum { HDF_RANK_MAX = 3 };

/* Each returns a negative number if it fails. */
hid_t hdf_create(const char *path);
hid_t hdf_open(const char *path);
hid_t hdf_create_group(hid_t file, const char *path);
/* The type of a row in memory. */
hid_t hdf_row_type(const struct table_format *format);

/* Closes an identifier of any kind, or ignores a negative one. False if closing fails. */
bool hdf_close(hid_t id);

/* Attributes of the root. */
bool hdf_put_number(hid_t file, const char *name, uint32_t value);
bool hdf_put_text(hid_t file, const char *name, const char *text);
bool hdf_get_number(hid_t file, const char *name, uint32_t *value);
/* A new string, or NULL. */
char *hdf_get_text(hid_t file, const char *name);

/* A run of a dataset's rows, which are its slices along the first dimension. */
struct hdf_rows {
    hid_t dataset;
    hid_t type; /* In memory. */
    uint64_t first;
    uint64_t count;
};

bool hdf_read(struct hdf_rows rows, void *values);
bool hdf_write(struct hdf_rows rows, const void *values);
