/* comparison.h: where the parameters of two records part ways. Snapshots are paired by their
 * update, leaving out those that a rollback undid, so times and the recording's pace do not count.
 */
#pragma once

#include "sim/record/reader.h"

struct difference {
    double size; /* Infinite if a value is absent, or only one is NaN. */
    uint32_t update;
    size_t snapshots[2];
    const char *variable; /* NULL if there is no difference. It lasts as long as the records. */
    int rank;
    uint64_t index[2]; /* In the sparse table, the id and the column. */
    bool is_absent[2]; /* That record has no row of this id. */
    float values[2];
};

struct comparison {
    char *model_mismatch;    /* A new string if the variables differ; then nothing is compared. */
    size_t compared;         /* Pairs of snapshots. */
    int64_t last_updates[2]; /* -1 without a snapshot. */
    struct difference first; /* Above the tolerance. */
    struct difference largest;
};

/* False if a record turns out to be damaged. */
bool comparison_make(struct comparison *comparison, struct record *const records[2],
                     double tolerance);

static inline bool comparison_is_same(const struct comparison *comparison)
{
    return !comparison->model_mismatch && !comparison->first.variable &&
           comparison->last_updates[0] == comparison->last_updates[1];
}
