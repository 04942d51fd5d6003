#include "sim/record/sparse_replay.h"

#include <string.h>

enum { BLOCK_BYTES = 1 << 20 };

/* Leaves `*row` NULL at the end of the table. */
static bool peek(struct sparse_replay *replay, const struct sparse_row **row)
{
    struct record *record = replay->record;
    const size_t row_size = sparse_row_size(record->sparse_width);
    if (replay->block_next == replay->block_count) {
        const size_t count =
            MIN(BLOCK_BYTES / row_size + 1, record->sparse_row_count - replay->rows_read);
        if (count == 0) return true;
        replay->block = memory_resize(replay->block, count, row_size);
        if (!record_read_sparse_rows(record, replay->rows_read, count, replay->block)) return false;
        replay->rows_read += count;
        replay->block_count = count;
        replay->block_next = 0;
    }
    *row = (const void *)(replay->block + replay->block_next * row_size);
    return true;
}

static void store(struct sparse_replay *replay, const struct sparse_row *row)
{
    const size_t width = replay->record->sparse_width;
    int64_t *place = id_map_at(&replay->places, row->id);
    if (*place == 0) {
        *place = (int64_t)replay->values.count + 1;
        replay->values.count += width;
        VECTOR_RESERVE(replay->values, replay->values.count);
    }
    memcpy(replay->values.items + *place - 1, row->row, width * sizeof(float));
    VECTOR_PUSH(replay->touched, row->id);
}

static void forget_all(struct sparse_replay *replay)
{
    for (size_t i = 0; i < replay->places.capacity; i++)
        if (replay->places.slots[i].used) VECTOR_PUSH(replay->touched, replay->places.slots[i].key);
    id_map_free(&replay->places);
    replay->places = (struct id_map){0};
    replay->values.count = 0;
}

static bool apply_snapshot(struct sparse_replay *replay, size_t snapshot)
{
    const uint32_t *generations = replay->record->snapshots.generation;
    if (snapshot > 0 && generations[snapshot] != generations[snapshot - 1]) forget_all(replay);
    for (;; replay->block_next++) {
        const struct sparse_row *row = NULL;
        if (!peek(replay, &row)) return false;
        if (!row || row->snapshot > snapshot) return true;
        if (row->snapshot < snapshot) return record_damaged(replay->record, "/snapshots/sparse");
        store(replay, row);
    }
}

bool sparse_replay_advance(struct sparse_replay *replay, size_t snapshot)
{
    while (replay->snapshots_seen <= snapshot)
        if (!apply_snapshot(replay, replay->snapshots_seen++)) return false;
    return true;
}

const float *sparse_replay_row(const struct sparse_replay *replay, uint64_t id)
{
    const int64_t place = id_map_get(&replay->places, id);
    return place ? replay->values.items + place - 1 : NULL;
}

void sparse_replay_free(struct sparse_replay *replay)
{
    id_map_free(&replay->places);
    free(replay->values.items);
    free(replay->touched.items);
    free(replay->block);
}
