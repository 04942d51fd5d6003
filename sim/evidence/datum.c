#include "sim/evidence/datum.h"

#include <errno.h>
#include <math.h>

enum { BLOCK_BYTES = 1 << 20 };

struct datum_block {
    char *bytes;
    size_t size;
};

void *datum_allocate(struct datum_arena *arena, size_t size)
{
    size = (size + sizeof(int64_t) - 1) / sizeof(int64_t) * sizeof(int64_t);
    while (arena->at < arena->blocks.count &&
           arena->blocks.items[arena->at].size - arena->used < size)
        arena->at++, arena->used = 0;
    if (arena->at == arena->blocks.count) {
        const size_t block = MAX(size, BLOCK_BYTES);
        VECTOR_PUSH(arena->blocks, (struct datum_block){NEW_UNSET(char, block), block});
    }
    arena->used += size;
    arena->total += size;
    return arena->blocks.items[arena->at].bytes + arena->used - size;
}

void datum_rewind(struct datum_arena *arena, struct datum_mark mark)
{
    arena->at = mark.at;
    arena->used = mark.used;
    arena->total = mark.total;
}

void datum_arena_free(struct datum_arena *arena)
{
    for (size_t i = 0; i < arena->blocks.count; i++) free(arena->blocks.items[i].bytes);
    free(arena->blocks.items);
    *arena = (struct datum_arena){0};
}

struct datum datum_new_list(struct datum_arena *arena, enum datum_type type)
{
    struct datum_list *list = datum_allocate(arena, sizeof *list);
    *list = (struct datum_list){0};
    return (struct datum){type, .list = list};
}

void datum_append(struct datum_arena *arena, struct datum list, const struct datum *items,
                  size_t count)
{
    struct datum_list *own = list.list;
    if (count == 0) return;
    if (own->count + count > own->capacity) {
        own->capacity = 2 * own->count + count;
        struct datum *grown = datum_allocate(arena, own->capacity * sizeof *grown);
        if (own->count > 0) memcpy(grown, own->items, own->count * sizeof *grown);
        own->items = grown;
    }
    memcpy(own->items + own->count, items, count * sizeof *items);
    own->count += count;
}

const char *datum_copy_text(struct datum datum, struct datum_text *copy)
{
    const size_t length = datum.type == DATUM_STRING ? MIN(datum.length, sizeof copy->text - 1) : 0;
    if (length > 0) memcpy(copy->text, datum.string, length);
    copy->text[length] = '\0';
    return copy->text;
}

int64_t datum_integer(struct datum datum, int64_t otherwise)
{
    if (datum.type == DATUM_INTEGER) return datum.integer;
    if (datum.type == DATUM_REAL)
        return fabs(datum.real) < 0x1p63 ? (int64_t)datum.real : otherwise;
    if (datum.type != DATUM_STRING) return otherwise;
    const char *digits = DATUM_TEXT(datum);
    char *end = NULL;
    errno = 0;
    const int64_t integer = strtoll(digits, &end, 10);
    return end > digits && !*end && errno == 0 ? integer : otherwise;
}

double datum_real(struct datum datum, double otherwise)
{
    if (datum.type == DATUM_REAL) return isfinite(datum.real) ? datum.real : otherwise;
    const int64_t integer = datum_integer(datum, INT64_MIN);
    return integer == INT64_MIN ? otherwise : (double)integer;
}
