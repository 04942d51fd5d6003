#include "src/ps/server/row_log.h"

#include "src/base/fatal.h"

#include <string.h>

static void drop_outdated(struct row_log *log)
{
    size_t kept = 0;
    for (size_t i = 0; i < log->changes.count; i++) {
        const struct row_change change = log->changes.items[i];
        if (id_map_get(&log->versions, change.id) == change.version)
            log->changes.items[kept++] = change;
    }
    log->changes.count = kept;
}

void row_log_add(struct row_log *log, uint64_t id, uint32_t version)
{
    ASSERT(log->changes.count == 0 ||
           log->changes.items[log->changes.count - 1].version <= version);
    if (log->changes.count > 2 * log->versions.count) drop_outdated(log);
    *id_map_at(&log->versions, id) = version;
    VECTOR_PUSH(log->changes, (struct row_change){id, version});
}

struct payload *row_log_since(const struct row_log *log, uint32_t version)
{
    size_t first = log->changes.count;
    while (first > 0 && log->changes.items[first - 1].version >= version) first--;
    const size_t count = log->changes.count - first;
    if (count == 0) return NULL;
    uint64_t *ids = NEW_UNSET(uint64_t, count);
    for (size_t i = 0; i < count; i++) ids[i] = log->changes.items[first + i].id;
    struct payload *rows = payload_new((struct payload_shape){.ids = ids_sort_unique(ids, count)});
    memcpy(payload_ids(rows), ids, rows->shape.ids * sizeof *ids);
    free(ids);
    return rows;
}

void row_log_free(struct row_log *log)
{
    free(log->changes.items);
    id_map_free(&log->versions);
}
