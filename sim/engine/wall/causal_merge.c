#include "sim/engine/wall/causal_merge.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/base/memory.h"

struct causal_merge causal_merge_make(uint32_t ranks)
{
    struct causal_merge merge = {.queues = NEW_UNSET(struct fifo, ranks), .ranks = ranks};
    for (uint32_t r = 0; r < ranks; r++)
        merge.queues[r] = fifo_make(sizeof(struct observation), SIZE_MAX);
    return merge;
}

void causal_merge_free(struct causal_merge *merge)
{
    ASSERT(merge->count == 0);
    for (uint32_t r = 0; r < merge->ranks; r++) fifo_free(&merge->queues[r]);
    free(merge->queues);
}

void causal_merge_add(struct causal_merge *merge, uint32_t rank,
                      const struct observation *observation)
{
    fifo_push(&merge->queues[rank], observation);
    merge->count++;
    merge->runner_up_ns = 0;
}

static const struct observation *head(const struct causal_merge *merge, uint32_t rank)
{
    return merge->queues[rank].count > 0 ? fifo_at(&merge->queues[rank], 0) : NULL;
}

static bool comes_before(const struct observation *a, const struct observation *b)
{
    return a->time_ns < b->time_ns || (a->time_ns == b->time_ns && a->node < b->node);
}

/* Observations come in runs from one rank, so the others need not be looked at for each. */
static const struct observation *earliest(struct causal_merge *merge)
{
    const struct observation *first = head(merge, merge->leader);
    if (first && first->time_ns < merge->runner_up_ns) return first;
    first = NULL;
    merge->runner_up_ns = NEVER;
    for (uint32_t r = 0; r < merge->ranks; r++) {
        const struct observation *candidate = head(merge, r);
        const struct observation *loser = candidate;
        if (candidate && (!first || comes_before(candidate, first))) {
            loser = first;
            first = candidate;
            merge->leader = r;
        }
        if (loser) merge->runner_up_ns = MIN(merge->runner_up_ns, loser->time_ns);
    }
    return first;
}

bool causal_merge_take(struct causal_merge *merge, int64_t before_ns, struct observation *taken)
{
    const struct observation *first = earliest(merge);
    if (!first || first->time_ns >= before_ns) return false;
    merge->count--;
    return fifo_pop(&merge->queues[merge->leader], taken);
}
