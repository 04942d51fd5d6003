/* event_queue.h: a priority queue of pooled events, as a hierarchy of timing wheels. An event lies
 * in the wheel of the highest digit in which its time differs from the horizon, and is put in order
 * only when it is nearly due. So a distant deadline costs nothing while it waits, and the cost of
 * an event hardly depends on how many are pending. */
#pragma once

#include "sim/world/event.h"

enum { WHEEL_BITS = 6, WHEEL_SLOTS = 1 << WHEEL_BITS, WHEELS = 62 / WHEEL_BITS + 1 };

struct event_list {
    struct event *first;
    struct event *last;
};

struct wheel_slot {
    struct event_list events; /* As they were pushed. */
    struct event *earliest;
    uint32_t count;
    bool is_sorted;
};

/* All zeros is empty. */
struct event_queue {
    struct event *earliest; /* NULL if the queue is empty. */

    /* The events up to the horizon: a sorted list, and a heap for those that do not fit its end. */
    int64_t horizon_ns;
    struct event_list due;
    VECTOR(struct heap_entry) heap;

    struct event *spare;
    VECTOR(struct event *) slabs;

    /* The events after the horizon. A slot is valid only while its bit is set. */
    int64_t recent_ns; /* The next push is often for the same time as the last. 0 for none. */
    struct wheel_slot *recent_slot;
    uint32_t used_wheels;
    uint64_t used_slots[WHEELS];
    struct wheel_slot slots[WHEELS][WHEEL_SLOTS];
};

void event_queue_refill(struct event_queue *queue);

/* An event with no field set. It is the caller's until it is pushed or recycled. */
static inline struct event *event_queue_take(struct event_queue *queue)
{
    if (!queue->spare) event_queue_refill(queue);
    struct event *event = queue->spare;
    queue->spare = event->next;
    return event;
}

static inline void event_queue_recycle(struct event_queue *queue, struct event *event)
{
    event->next = queue->spare;
    queue->spare = event;
}

/* The general case of event_queue_push. */
void event_queue_insert(struct event_queue *queue, struct event *event);

static inline void event_queue_push(struct event_queue *queue, struct event *event)
{
    struct wheel_slot *slot = queue->recent_slot;
    event->next = NULL;
    if (event->key.time_ns == queue->recent_ns && queue->recent_ns > 0 &&
        key_before(slot->events.last->key, event->key)) {
        slot->events.last = slot->events.last->next = event;
        slot->count++;
    } else {
        event_queue_insert(queue, event);
    }
}

/* Removes `earliest`, wherever it is. */
void event_queue_remove_earliest(struct event_queue *queue);

/* Removes and returns `earliest`. */
static inline struct event *event_queue_pop(struct event_queue *queue)
{
    struct event *event = queue->earliest;
    if (event == queue->due.first && event->next && queue->heap.count == 0)
        queue->earliest = queue->due.first = event->next;
    else
        event_queue_remove_earliest(queue);
    return event;
}

/* Frees every event that was ever taken. */
void event_queue_free(struct event_queue *queue);
