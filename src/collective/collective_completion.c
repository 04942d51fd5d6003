#include "src/base/duration.h"
#include "src/collective/endpoint.h"

struct collective_completion {
    struct completion base;
    uint32_t running;
    bool has_lost_any;
    bool has_ended[];
};

static enum outcome end_node(struct completion *completion, uint32_t node, bool is_lost)
{
    struct collective_completion *self = OWNER(completion, struct collective_completion, base);
    if (self->has_ended[node]) return OUTCOME_OPEN;
    self->has_ended[node] = true;
    self->has_lost_any |= is_lost;
    if (--self->running > 0) return OUTCOME_OPEN;
    return self->has_lost_any ? OUTCOME_ABORTED : OUTCOME_COMPLETED;
}

static enum outcome never_starts(struct completion *completion, uint32_t node)
{
    return end_node(completion, node, true);
}

static enum outcome observe(struct completion *completion, const struct observation *observation)
{
    switch (observation->kind) {
    case OBS_ABORTED: return OUTCOME_ABORTED;
    case OBS_FINISHED: return end_node(completion, observation->node, false);
    case OBS_CRASHED:
        return observation->until_ns == NEVER ? end_node(completion, observation->node, true)
                                              : OUTCOME_OPEN;
    default: return OUTCOME_OPEN;
    }
}

static void destroy(struct completion *completion)
{
    free(OWNER(completion, struct collective_completion, base));
}

struct completion *collective_completion_create(const struct workload *workload)
{
    const uint32_t nodes = cluster_size(&workload->cluster);
    struct collective_completion *self = memory_zeroed(1, sizeof *self + nodes * sizeof(bool));
    self->base = (struct completion){never_starts, observe, destroy};
    self->running = nodes;
    return &self->base;
}
