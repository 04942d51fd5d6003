#include "sim/world/event_queue.h"
#include "src/base/duration.h"
#include "src/base/random.h"
#include "tests/unit/harness.h"

/* The model is an unordered list. */
struct queue_trial {
    struct event_queue queue;
    VECTOR(struct event_key) pending;
    struct random random;
    uint64_t pushed;
    int64_t now_ns;
    uint64_t reach_bits;
};

/* Ties, near and distant times, and times before the last one popped. */
static int64_t draw_time(struct queue_trial *trial)
{
    struct random *random = &trial->random;
    const uint64_t reach = UINT64_C(1) << random_below(random, trial->reach_bits);
    const int64_t gap_ns = (int64_t)random_below(random, reach);
    const uint64_t choice = random_below(random, 20);
    if (choice == 0) return MAX(0, trial->now_ns - gap_ns);
    if (choice < 8 && trial->pending.count > 0)
        return trial->pending.items[random_below(random, trial->pending.count)].time_ns;
    return MIN(TIME_MAX, trial->now_ns + gap_ns);
}

static void push(struct queue_trial *trial)
{
    const enum event_class class = (enum event_class)random_below(&trial->random, CLASS_COUNT);
    const uint32_t source = (uint32_t)random_below(&trial->random, 4);
    struct event *event = event_queue_take(&trial->queue);
    event->key = (struct event_key){draw_time(trial), event_order(class, source, trial->pushed++)};
    VECTOR_PUSH(trial->pending, event->key);
    event_queue_push(&trial->queue, event);
}

static bool pop_agrees(struct queue_trial *trial)
{
    struct event_key *first = trial->pending.items;
    for (struct event_key *key = first; key < trial->pending.items + trial->pending.count; key++)
        if (key->time_ns < first->time_ns ||
            (key->time_ns == first->time_ns && key->order < first->order))
            first = key;
    const struct event *promised = trial->queue.earliest;
    struct event *event = event_queue_pop(&trial->queue);
    const bool agrees = event == promised && event->key.time_ns == first->time_ns &&
                        event->key.order == first->order;
    trial->now_ns = first->time_ns;
    *first = trial->pending.items[--trial->pending.count];
    event_queue_recycle(&trial->queue, event);
    return agrees && (trial->queue.earliest != NULL) == (trial->pending.count > 0);
}

TEST(any_pushes_and_pops_agree_with_a_simple_model)
{
    for (uint64_t seed = 1; seed <= 124; seed++) {
        struct queue_trial *trial = NEW(struct queue_trial);
        trial->random.seed = seed;
        trial->reach_bits = 1 + seed % 62;
        bool agrees = true;
        double push_share = 0;
        for (int i = 0; agrees && (i < 2000 || trial->pending.count > 0); i++) {
            if (i % 200 == 0) push_share = i < 2000 ? random_unit(&trial->random) : 0;
            if (trial->pending.count == 0 || random_unit(&trial->random) < push_share)
                push(trial);
            else
                agrees = pop_agrees(trial);
        }
        CU_ASSERT(agrees);
        event_queue_free(&trial->queue);
        free(trial->pending.items);
        free(trial);
    }
}

TEST(at_one_time_the_class_decides_then_the_source_then_its_count)
{
    const uint64_t most = (UINT64_C(1) << EVENT_COUNTER_BITS) - 1;
    const struct event_key keys[] = {{5, event_order(CLASS_FAULT, 4000000, most)},
                                     {5, event_order(CLASS_WAKE, 0, 0)},
                                     {5, event_order(CLASS_WORK, 0, 0)},
                                     {5, event_order(CLASS_MESSAGE, 0, 0)},
                                     {5, event_order(CLASS_MESSAGE, 0, most)},
                                     {5, event_order(CLASS_MESSAGE, 1, 0)},
                                     {6, 0},
                                     {NEVER, 0},
                                     {NEVER, 1}};
    for (size_t a = 0; a < COUNT_OF(keys); a++)
        for (size_t b = 0; b < COUNT_OF(keys); b++)
            CU_ASSERT_EQUAL(key_before(keys[a], keys[b]), a < b);
}
