#include "src/base/id_map.h"

#include "src/base/memory.h"

static struct id_map_slot *find_slot(const struct id_map *map, uint64_t key)
{
    const size_t mask = map->capacity - 1;
    const uint64_t mixed = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    size_t at = (size_t)(mixed >> 32) & mask;
    while (map->slots[at].used && map->slots[at].key != key) at = (at + 1) & mask;
    return &map->slots[at];
}

static void grow(struct id_map *map)
{
    const struct id_map old = *map;
    map->capacity = MAX(16, old.capacity * 2);
    map->slots = NEW_ARRAY(struct id_map_slot, map->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].used) *find_slot(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

int64_t *id_map_at(struct id_map *map, uint64_t key)
{
    if (2 * (map->count + 1) > map->capacity) grow(map);
    struct id_map_slot *slot = find_slot(map, key);
    if (!slot->used) {
        *slot = (struct id_map_slot){.key = key, .used = true};
        map->count++;
    }
    return &slot->value;
}

int64_t id_map_get(const struct id_map *map, uint64_t key)
{
    return map->count == 0 ? 0 : find_slot(map, key)->value;
}

struct id_map id_map_clone(const struct id_map *map)
{
    struct id_map clone = *map;
    clone.slots = memory_copy(map->slots, map->capacity, sizeof *map->slots);
    return clone;
}

void id_map_free(struct id_map *map)
{
    free(map->slots);
    *map = (struct id_map){0};
}
