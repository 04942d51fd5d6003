#include "src/base/fifo.h"

#include "src/base/fatal.h"
#include "src/base/memory.h"

#include <string.h>

struct fifo fifo_make(size_t item_size, size_t limit)
{
    ASSERT(limit >= 1);
    return (struct fifo){.item_size = item_size, .limit = limit};
}

void fifo_free(struct fifo *fifo)
{
    free(fifo->items);
    *fifo = (struct fifo){.item_size = fifo->item_size, .limit = fifo->limit};
}

void *fifo_at(const struct fifo *fifo, size_t index)
{
    ASSERT(index < fifo->count);
    size_t at = fifo->head + index;
    if (at >= fifo->capacity) at -= fifo->capacity;
    return fifo->items + at * fifo->item_size;
}

static void grow(struct fifo *fifo)
{
    const size_t capacity = MIN(fifo->limit, MAX(1, fifo->capacity * 2));
    char *items = memory_resize(NULL, capacity, fifo->item_size);
    for (size_t i = 0; i < fifo->count; i++)
        memcpy(items + i * fifo->item_size, fifo_at(fifo, i), fifo->item_size);
    free(fifo->items);
    fifo->items = items;
    fifo->capacity = capacity;
    fifo->head = 0;
}

bool fifo_push(struct fifo *fifo, const void *item)
{
    if (fifo_is_full(fifo)) return false;
    if (fifo->count == fifo->capacity) grow(fifo);
    fifo->count++;
    memcpy(fifo_at(fifo, fifo->count - 1), item, fifo->item_size);
    return true;
}

bool fifo_pop(struct fifo *fifo, void *item)
{
    if (fifo->count == 0) return false;
    memcpy(item, fifo_at(fifo, 0), fifo->item_size);
    fifo->head = fifo->head + 1 == fifo->capacity ? 0 : fifo->head + 1;
    fifo->count--;
    return true;
}
