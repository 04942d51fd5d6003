/* datasets.h: opening a record's datasets without trusting them. */
#pragma once

#include "sim/record/hdf.h"

struct dataset_view {
    hid_t id;
    hid_t type; /* Of an element in memory. */
    int rank;
    hsize_t sizes[HDF_RANK_MAX]; /* 1 beyond the rank. */
};

/* False unless it is there with all its chunks, so that no read makes up zeros and no size is
 * larger than the file can account for. Takes over `type`. Close the view even if this fails. */
bool view_open(struct dataset_view *view, hid_t parent, const char *path, hid_t type);
/* The same, for a table, which must have every column of the format. */
bool view_open_table(struct dataset_view *view, hid_t file, const struct table_format *format);
/* All zeros is a view that is not open. */
void view_close(struct dataset_view *view);

bool view_read(const struct dataset_view *view, uint64_t first, uint64_t count, void *rows);

/* The length of the array in a table's column; 0 if there is none. */
uint32_t column_width(hid_t file, const char *path, const char *column);
