#include "src/base/fifo.h"
#include "src/base/random.h"
#include "tests/unit/harness.h"

/* Of a size that is no power of two. */
struct item {
    uint32_t number;
    uint32_t unused;
    uint32_t complement;
};

static bool is_item(const struct item *item, uint32_t number)
{
    return item->number == number && item->complement == ~number;
}

/* The model is two counters: the queue holds the numbers from `popped` up to `pushed`. */
static bool agrees_with_model(struct fifo *fifo, size_t limit, struct random *random)
{
    uint32_t pushed = 0;
    uint32_t popped = 0;
    double push_share = 0;
    for (int i = 0; i < 2000; i++) {
        if (i % 100 == 0) push_share = random_unit(random);
        struct item item = {pushed, 0, ~pushed};
        if (random_unit(random) < push_share) {
            const bool has_room = pushed - popped < limit;
            if (fifo_push(fifo, &item) != has_room) return false;
            pushed += has_room;
        } else {
            const bool has_item = popped < pushed;
            if (fifo_pop(fifo, &item) != has_item || !is_item(&item, popped)) return false;
            popped += has_item;
        }
        const uint32_t count = pushed - popped;
        if (fifo->count != count || fifo_is_full(fifo) != (count == limit)) return false;
        const uint32_t place = count > 0 ? (uint32_t)random_below(random, count) : 0;
        if (count > 0 && !is_item(fifo_at(fifo, place), popped + place)) return false;
    }
    return true;
}

TEST(any_pushes_and_pops_agree_with_a_simple_model)
{
    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct random random = {.seed = seed};
        const size_t limit = seed % 10 == 0 ? SIZE_MAX : seed;
        struct fifo fifo = fifo_make(sizeof(struct item), limit);
        CU_ASSERT(agrees_with_model(&fifo, limit, &random));
        fifo_free(&fifo);
    }
}
