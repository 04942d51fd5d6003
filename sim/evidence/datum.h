/* datum.h: plain data as a pickle or JSON gives it: numbers, strings, lists and dictionaries. A
 * pickle may share a list among many places, or put it inside itself, so never walk one blindly. */
#pragma once

#include "src/base/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum datum_type { DATUM_NONE, DATUM_INTEGER, DATUM_REAL, DATUM_STRING, DATUM_LIST, DATUM_DICT };

/* Booleans are integers, and tuples are lists. */
struct datum {
    enum datum_type type;
    uint32_t length; /* Of a string, which does not end in NUL. */
    union {
        int64_t integer;
        double real;
        const char *string;
        struct datum_list *list; /* A dictionary's keys and values alternate. */
    };
};

struct datum_list {
    struct datum *items;
    size_t count;
    size_t capacity;
};

enum { DATUM_DEPTH_MAX = 64, DATUM_KEYS_SEARCHED = 64, DATUM_BYTES_MAX = 1000 * 1000 * 1000 };

/* Owns all of one file's data. All zeros is empty. */
struct datum_arena {
    VECTOR(struct datum_block) blocks;
    size_t at;    /* The block in use. */
    size_t used;  /* Of that one. */
    size_t total; /* Of all; the readers stop at DATUM_BYTES_MAX. */
};

struct datum_mark {
    size_t at, used, total;
};

void *datum_allocate(struct datum_arena *arena, size_t size);
/* Gives back all that was allocated since the mark; with a mark of zeros, everything. */
void datum_rewind(struct datum_arena *arena, struct datum_mark mark);
void datum_arena_free(struct datum_arena *arena);

struct datum datum_new_list(struct datum_arena *arena, enum datum_type type);
void datum_append(struct datum_arena *arena, struct datum list, const struct datum *items,
                  size_t count);

/* These take a datum of any type, and give DATUM_NONE, 0 or `otherwise` for what is not there. */

/* No record of a known format has many keys, so a huge one costs no more than a small one. */
static inline struct datum datum_find(struct datum dict, const char *key, size_t length)
{
    const size_t count =
        dict.type == DATUM_DICT ? MIN(dict.list->count / 2, DATUM_KEYS_SEARCHED) : 0;
    for (size_t i = 0; i < count; i++) {
        const struct datum *item = &dict.list->items[2 * i];
        if (item->length == length && item->type == DATUM_STRING &&
            memcmp(item->string, key, length) == 0)
            return item[1];
    }
    return (struct datum){DATUM_NONE};
}

#define DATUM_GET(dict, key) datum_find((dict), "" key, sizeof(key) - 1)
/* A number, or a string of digits. */
int64_t datum_integer(struct datum datum, int64_t otherwise);
double datum_real(struct datum datum, double otherwise);

static inline size_t datum_count(struct datum datum)
{
    return datum.type == DATUM_LIST   ? datum.list->count
           : datum.type == DATUM_DICT ? datum.list->count / 2
                                      : 0;
}

/* A list's item, or a dictionary's value. */
static inline struct datum datum_item(struct datum datum, size_t index)
{
    if (index >= datum_count(datum)) return (struct datum){DATUM_NONE};
    return datum.list->items[datum.type == DATUM_DICT ? 2 * index + 1 : index];
}

static inline struct datum datum_key(struct datum dict, size_t index)
{
    return dict.type == DATUM_DICT ? dict.list->items[2 * index] : (struct datum){DATUM_NONE};
}

static inline bool datum_is(struct datum datum, const char *string)
{
    return datum.type == DATUM_STRING && datum.length == strlen(string) &&
           memcmp(datum.string, string, datum.length) == 0;
}

/* A string, cut to fit and ending in NUL; "" for any other type. */
struct datum_text {
    char text[512];
};

const char *datum_copy_text(struct datum datum, struct datum_text *copy);
#define DATUM_TEXT(datum) datum_copy_text((datum), &(struct datum_text){0})
