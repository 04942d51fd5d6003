#include "src/node/payload.h"

#include "src/base/fatal.h"
#include "src/base/memory.h"

#include <string.h>

size_t payload_bytes(const struct payload_shape *shape)
{
    const size_t floats = (size_t)shape->dense + shape->rows + shape->inputs + shape->labels;
    return sizeof(struct payload) + shape->ids * sizeof(uint64_t) + floats * sizeof(float) +
           shape->text;
}

struct payload *payload_new(struct payload_shape shape)
{
    struct payload *payload = memory_resize(NULL, 1, payload_bytes(&shape));
    *payload = (struct payload){.references = 1, .shape = shape};
    return payload;
}

void payload_free(struct payload *payload)
{
    free(payload);
}

struct payload *payload_decode(const void *bytes, size_t size)
{
    struct payload header;
    if (size < sizeof header) return NULL;
    memcpy(&header, bytes, sizeof header);
    if (payload_bytes(&header.shape) != size) return NULL;
    struct payload *payload = payload_new(header.shape);
    payload->batch_rows = header.batch_rows;
    memcpy(payload->storage, (const char *)bytes + sizeof header, size - sizeof header);
    return payload;
}

struct payload *payload_clone(const struct payload *payload)
{
    return payload ? payload_decode(payload, payload_bytes(&payload->shape)) : NULL;
}

static int compare_ids(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left;
    const uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

float *payload_find_row(const struct payload *payload, uint64_t id)
{
    if (!payload || payload->shape.ids == 0) return NULL;
    const uint64_t *ids = payload_ids(payload);
    const uint64_t *found = bsearch(&id, ids, payload->shape.ids, sizeof id, compare_ids);
    if (!found) return NULL;
    return payload_rows(payload) +
           (size_t)(found - ids) * (payload->shape.rows / payload->shape.ids);
}

uint32_t ids_sort_unique(uint64_t *ids, size_t count)
{
    if (count == 0) return 0;
    qsort(ids, count, sizeof *ids, compare_ids);
    uint32_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (ids[i] != ids[kept - 1]) ids[kept++] = ids[i];
    return kept;
}

struct payload *payload_union(struct payload *const *parts, size_t count, uint32_t dense)
{
    VECTOR(uint64_t) ids = {0};
    uint32_t width = 0;
    for (size_t i = 0; i < count; i++) {
        if (!parts[i] || parts[i]->shape.ids == 0) continue;
        width = parts[i]->shape.rows / parts[i]->shape.ids;
        for (uint32_t k = 0; k < parts[i]->shape.ids; k++)
            VECTOR_PUSH(ids, payload_ids(parts[i])[k]);
    }
    const uint32_t unique = ids_sort_unique(ids.items, ids.count);
    struct payload *all =
        payload_new((struct payload_shape){.dense = dense, .ids = unique, .rows = unique * width});
    if (ids.items) memcpy(payload_ids(all), ids.items, unique * sizeof(uint64_t));
    memset(payload_rows(all), 0, all->shape.rows * sizeof(float));
    free(ids.items);
    return all;
}
