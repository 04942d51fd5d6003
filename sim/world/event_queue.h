/* event_queue.h: a priority queue of pooled events. Events of one class are mostly made in the
 * order they are due, so each class has a plain list for those, and a heap takes the rest. */
#pragma once

#include "sim/world/event.h"

struct event_lane {
    struct event *first;
    struct event *last;
};

struct heap_entry {
    struct event_key key;
    struct event *event;
};

/* All zeros is empty. */
struct event_queue {
    struct event_lane lanes[CLASS_COUNT];
    VECTOR(struct heap_entry) heap;
    struct event *earliest; /* NULL if the queue is empty. */
    struct event *spare;
    VECTOR(struct event *) slabs;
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

void event_queue_push(struct event_queue *queue, struct event *event);
/* Removes and returns `earliest`. */
struct event *event_queue_pop(struct event_queue *queue);
/* Frees every event that was ever taken. */
void event_queue_free(struct event_queue *queue);
