/* memory.h: allocation that succeeds or ends the process, and growable arrays. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ASSERT_ROWS(table, count) _Static_assert(COUNT_OF(table) == (count), #table " lacks a row")
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Keeps the rare case out of a function that runs for every event, which then saves no registers.
 */
#define OUT_OF_LINE __attribute__((noinline))

/* The structure that holds `pointer` as its `member`. */
#define OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

__attribute__((returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_copy(const void *memory, size_t count, size_t size);

/* Has the allocator keep large blocks for reuse: a fresh one costs a page fault per 4 KiB, which
 * is more than sending or summing it. For a program's start. */
void memory_keep_large_blocks(void);

#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_zeroed((count), sizeof(type)))
#define NEW_UNSET(type, count) ((type *)memory_resize(NULL, (count), sizeof(type)))

/* A growable array. All zeros is empty; free `items` when done. */
#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

__attribute__((returns_nonnull)) void *memory_grow(void *items, size_t *capacity, size_t needed,
                                                   size_t size);

#define VECTOR_RESERVE(vector, needed)                                                       \
    ((needed) > (vector).capacity                                                            \
         ? (void)((vector).items = memory_grow((vector).items, &(vector).capacity, (needed), \
                                               sizeof(__typeof__(*(vector).items))))         \
         : (void)0)

#define VECTOR_PUSH(vector, ...)                         \
    (VECTOR_RESERVE(vector, (vector).count + 1),         \
     (vector).items ? (void)0 : __builtin_unreachable(), \
     (vector).items[(vector).count++] = (__VA_ARGS__))
