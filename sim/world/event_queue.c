#include "sim/world/event_queue.h"

enum { ARITY = 4, FIRST_SLAB = 32, SLAB_DOUBLINGS = 8 };

void event_queue_refill(struct event_queue *queue)
{
    const size_t count = (size_t)FIRST_SLAB << MIN(queue->slabs.count, SLAB_DOUBLINGS);
    struct event *slab = NEW_UNSET(struct event, count);
    VECTOR_PUSH(queue->slabs, slab);
    for (size_t i = count; i-- > 0;) event_queue_recycle(queue, &slab[i]);
}

static void heap_push(struct event_queue *queue, struct event *event)
{
    const struct heap_entry entry = {event->key, event};
    VECTOR_RESERVE(queue->heap, queue->heap.count + 1);
    struct heap_entry *heap = queue->heap.items;
    size_t at = queue->heap.count++;
    for (; at > 0 && key_before(entry.key, heap[(at - 1) / ARITY].key); at = (at - 1) / ARITY)
        heap[at] = heap[(at - 1) / ARITY];
    heap[at] = entry;
}

static void heap_pop(struct event_queue *queue)
{
    struct heap_entry *heap = queue->heap.items;
    const size_t count = --queue->heap.count;
    const struct heap_entry entry = heap[count];
    size_t at = 0;
    for (size_t first = 1; first < count; first = at * ARITY + 1) {
        size_t least = first;
        for (size_t child = first + 1; child < MIN(first + ARITY, count); child++)
            least = key_before(heap[child].key, heap[least].key) ? child : least;
        if (!key_before(heap[least].key, entry.key)) break;
        heap[at] = heap[least];
        at = least;
    }
    heap[at] = entry;
}

static struct event_lane *lane_of(struct event_queue *queue, const struct event *event)
{
    return &queue->lanes[event->key.order >> 62];
}

void event_queue_push(struct event_queue *queue, struct event *event)
{
    struct event_lane *lane = lane_of(queue, event);
    event->next = NULL;
    if (!lane->first)
        lane->first = lane->last = event;
    else if (key_before(lane->last->key, event->key))
        lane->last = lane->last->next = event;
    else
        heap_push(queue, event);
    if (!queue->earliest || key_before(event->key, queue->earliest->key)) queue->earliest = event;
}

struct event *event_queue_pop(struct event_queue *queue)
{
    struct event *event = queue->earliest;
    struct event_lane *lane = lane_of(queue, event);
    if (lane->first == event)
        lane->first = event->next;
    else
        heap_pop(queue);

    struct event *earliest = queue->heap.count > 0 ? queue->heap.items[0].event : NULL;
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        struct event *first = queue->lanes[i].first;
        if (first && (!earliest || key_before(first->key, earliest->key))) earliest = first;
    }
    queue->earliest = earliest;
    return event;
}

void event_queue_free(struct event_queue *queue)
{
    for (size_t i = 0; i < queue->slabs.count; i++) free(queue->slabs.items[i]);
    free(queue->slabs.items);
    free(queue->heap.items);
    *queue = (struct event_queue){0};
}
