/* sparse_replay.h: a record's sparse table at one snapshot after another, from the stored changes.
 */
#pragma once

#include "sim/record/reader.h"
#include "src/base/id_map.h"

/* Set `record`, and leave the rest zero. */
struct sparse_replay {
    struct record *record;
    struct id_map places; /* From 1; 0 for a row that the table does not have now. */
    VECTOR(float) values;
    /* The ids whose rows have changed or gone, perhaps with repeats. The caller may empty it. */
    VECTOR(uint64_t) touched;
    size_t snapshots_seen;
    uint64_t rows_read;
    char *block;
    size_t block_count;
    size_t block_next;
};

/* Moves on to `snapshot`. False after an error. */
bool sparse_replay_advance(struct sparse_replay *replay, size_t snapshot);
/* NULL if no update has made the row yet. */
const float *sparse_replay_row(const struct sparse_replay *replay, uint64_t id);
void sparse_replay_free(struct sparse_replay *replay);
