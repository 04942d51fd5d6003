/* fifo.h: a bounded first-in, first-out queue of items of one size. It takes memory as it fills,
 * so a generous bound costs nothing. Not for use across threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct fifo {
    char *items;
    size_t item_size;
    size_t limit;
    size_t capacity;
    size_t head;
    size_t count;
};

struct fifo fifo_make(size_t item_size, size_t limit);
void fifo_free(struct fifo *fifo);

/* False, and nothing changes, if the queue is full or empty. */
bool fifo_push(struct fifo *fifo, const void *item);
bool fifo_pop(struct fifo *fifo, void *item);

/* The item that is `index` places from the front. */
void *fifo_at(const struct fifo *fifo, size_t index);

static inline bool fifo_is_full(const struct fifo *fifo)
{
    return fifo->count == fifo->limit;
}
