/* id_map.h: a hash map from any 64-bit key to a 64-bit value. All zeros is an empty map. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct id_map_slot {
    uint64_t key;
    int64_t value;
    bool used;
};

struct id_map {
    struct id_map_slot *slots;
    size_t capacity; /* 0 or a power of two, at least twice `count`. */
    size_t count;
};

/* The key's value, made as 0 if it is new. Valid until the next call. */
int64_t *id_map_at(struct id_map *map, uint64_t key);
/* 0 for a key that is absent. */
int64_t id_map_get(const struct id_map *map, uint64_t key);
struct id_map id_map_clone(const struct id_map *map);
void id_map_free(struct id_map *map);
