#include "sim/world/event_queue.h"

#include "src/base/fatal.h"

enum { ARITY = 4, FIRST_SLAB = 32, SLAB_DOUBLINGS = 8 };

/* A slot's events become due together if they are in order or few, and close in time: what they
 * push before the last of them has to go through the heap. */
enum { FEW_EVENTS = 12, CLOSE_NS = 1 << 16 };

struct heap_entry {
    struct event_key key;
    struct event *event;
};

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

static struct event *earlier(struct event *a, struct event *b)
{
    return key_before(a->key, b->key) ? a : b;
}

static inline void add_to_slot(struct wheel_slot *slot, struct event *event)
{
    slot->is_sorted &= key_before(slot->events.last->key, event->key);
    if (!slot->is_sorted) slot->earliest = earlier(event, slot->earliest);
    slot->events.last = slot->events.last->next = event;
    slot->count++;
}

static inline struct wheel_slot *add_to_wheel(struct event_queue *queue, struct event *event)
{
    const uint64_t time = (uint64_t)event->key.time_ns;
    const unsigned top_bit = 63 ^ (unsigned)__builtin_clzll(time ^ (uint64_t)queue->horizon_ns);
    const unsigned wheel = top_bit / WHEEL_BITS;
    const unsigned digit = (unsigned)(time >> wheel * WHEEL_BITS) % WHEEL_SLOTS;
    struct wheel_slot *slot = &queue->slots[wheel][digit];
    if (queue->used_slots[wheel] >> digit & 1) {
        add_to_slot(slot, event);
    } else {
        queue->used_wheels |= 1U << wheel;
        queue->used_slots[wheel] |= UINT64_C(1) << digit;
        *slot = (struct wheel_slot){{event, event}, event, 1, true};
    }
    return slot;
}

OUT_OF_LINE static void add_to_due(struct event_queue *queue, struct event *event)
{
    struct event_list *due = &queue->due;
    if (!due->first)
        due->first = due->last = event;
    else if (key_before(due->last->key, event->key))
        due->last = due->last->next = event;
    else
        heap_push(queue, event);
}

void event_queue_insert(struct event_queue *queue, struct event *event)
{
    const int64_t time_ns = event->key.time_ns;
    if (!queue->earliest || key_before(event->key, queue->earliest->key)) queue->earliest = event;
    if (time_ns <= queue->horizon_ns) {
        add_to_due(queue, event);
    } else if (time_ns == queue->recent_ns) {
        add_to_slot(queue->recent_slot, event);
    } else {
        queue->recent_ns = time_ns;
        queue->recent_slot = add_to_wheel(queue, event);
    }
}

static struct wheel_slot *first_slot(struct event_queue *queue)
{
    const int wheel = __builtin_ctz(queue->used_wheels);
    return &queue->slots[wheel][__builtin_ctzll(queue->used_slots[wheel])];
}

static struct wheel_slot *take_first_slot(struct event_queue *queue)
{
    struct wheel_slot *slot = first_slot(queue);
    const int wheel = __builtin_ctz(queue->used_wheels);
    queue->used_slots[wheel] &= queue->used_slots[wheel] - 1;
    queue->used_wheels &= ~((uint32_t)(queue->used_slots[wheel] == 0) << wheel);
    return slot;
}

/* Counting each event's place takes no branch that could be mispredicted. */
static void sort_few(struct wheel_slot *slot)
{
    struct event *events[FEW_EVENTS];
    struct event *sorted[FEW_EVENTS + 1] = {0};
    struct event_key keys[FEW_EVENTS];
    size_t count = 0;
    for (struct event *event = slot->events.first; event; event = event->next) {
        keys[count] = event->key;
        events[count++] = event;
    }
    for (size_t i = 0; i < count; i++) {
        size_t place = 0;
        for (size_t other = 0; other < count; other++) place += key_before(keys[other], keys[i]);
        while (sorted[place]) place++;
        sorted[place] = events[i];
    }
    for (size_t i = 0; i < count; i++) sorted[i]->next = sorted[i + 1];
    ASSERT(count > 0);
    slot->events = (struct event_list){sorted[0], sorted[count - 1]};
    slot->is_sorted = true;
}

/* Moves the horizon into the first slot, whose events become due or go to finer wheels. */
static void advance(struct event_queue *queue)
{
    struct wheel_slot *slot = take_first_slot(queue);
    const int64_t first_ns = slot->earliest->key.time_ns;
    queue->recent_ns = 0;
    if (!slot->is_sorted && slot->count <= FEW_EVENTS) sort_few(slot);
    if (slot->is_sorted && slot->events.last->key.time_ns - first_ns < CLOSE_NS) {
        queue->due = slot->events;
        queue->horizon_ns = slot->events.last->key.time_ns;
        return;
    }
    queue->horizon_ns = first_ns;
    for (struct event *next = slot->events.first, *event; (event = next);) {
        next = event->next;
        event->next = NULL;
        if (event->key.time_ns > first_ns)
            add_to_wheel(queue, event);
        else
            add_to_due(queue, event);
    }
}

void event_queue_remove_earliest(struct event_queue *queue)
{
    struct event *event = queue->earliest;
    ASSERT(event);
    if (event->key.time_ns > queue->horizon_ns) advance(queue);
    if (queue->due.first == event) {
        queue->due.first = event->next;
    } else {
        ASSERT(queue->heap.count > 0 && queue->heap.items[0].event == event);
        heap_pop(queue);
    }

    struct event *next = queue->due.first;
    if (queue->heap.count > 0)
        next = next ? earlier(next, queue->heap.items[0].event) : queue->heap.items[0].event;
    else if (!next && queue->used_wheels)
        next = first_slot(queue)->earliest;
    ASSERT(!next || !key_before(next->key, event->key));
    queue->earliest = next;
}

void event_queue_free(struct event_queue *queue)
{
    for (size_t i = 0; i < queue->slabs.count; i++) free(queue->slabs.items[i]);
    free(queue->slabs.items);
    free(queue->heap.items);
    *queue = (struct event_queue){0};
}
