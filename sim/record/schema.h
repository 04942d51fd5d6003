/* schema.h: what a new record holds before its run has begun. */
#pragma once

#include "sim/description/description.h"
#include "sim/record/series.h"

/* These come after one series for each enum record_table. */
enum {
    SERIES_UPDATE = TABLE_COUNT,
    SERIES_GENERATION,
    SERIES_TIME,
    SERIES_LOSS,
    SERIES_SPARSE,
    SERIES_COUNT,
};

/* Writes the root's attributes, and opens the series that the description needs. */
bool record_lay_out(hid_t file, const struct description *description, const char *source,
                    struct series series[SERIES_COUNT]);

/* A dataset under /snapshots/parameters. */
bool record_add_variable(struct series *series, hid_t file, const char *name, uint64_t snapshots,
                         uint64_t rows, uint64_t columns);

/* The size of the dense snapshots of a run in which nothing goes wrong. */
double record_snapshot_bytes(const struct description *description);
