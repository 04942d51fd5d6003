#include "sim/forecast/stand_ins.h"

#include <xxhash.h>

/* More than one, since a fault may pick some of them, and they may wait for each other. */
enum { ALIKE_MAX = 8 };

struct node_kind {
    uint64_t traits;
    uint32_t count;
    uint32_t places[ALIKE_MAX]; /* Of its stand-ins, among all. */
};

static uint64_t with_trait(uint64_t traits, uint64_t trait)
{
    return XXH3_64bits_withSeed(&trait, sizeof trait, traits);
}

static uint64_t with_traits_of(uint64_t traits, const struct plan *plan, uint32_t node)
{
    const struct node_setup setup = plan_node_setup(plan, node);
    traits = with_trait(traits, (uintptr_t)setup.work);
    traits = with_trait(traits, (uint64_t)setup.bandwidth);
    traits = with_trait(traits, (uint64_t)setup.start_ns);
    for (size_t i = 0; i < plan->scenario->faults.count; i++) {
        const struct fault *fault = &plan->scenario->faults.items[i];
        traits = with_trait(traits, 2U * node_set_has(&fault->nodes, node) +
                                        node_set_has(&fault->peers, node));
    }
    return traits;
}

/* A trainer shares the fate of its heter, and a server that of its standbys. */
static uint64_t traits_of(const struct plan *plan, uint32_t node)
{
    const struct cluster *cluster = &plan->job->cluster;
    uint64_t traits = with_traits_of(0, plan, node);
    if (node < cluster->servers) {
        for (uint32_t copy = 1; copy < cluster_copies(cluster); copy++)
            traits = with_traits_of(traits, plan, cluster_copy(cluster, node, copy));
        return traits;
    }
    if (cluster->heters > 0) traits = with_traits_of(traits, plan, heter_of(cluster, node));
    return with_trait(traits, plan->job->steps[node - cluster->servers]);
}

bool stand_ins_choose(const struct plan *plan, enum role role, struct stand_ins *chosen)
{
    const struct cluster *cluster = &plan->job->cluster;
    struct node_kind kinds[STAND_INS_MAX + 1] = {0};
    chosen->count = 0;
    for (uint32_t index = 0; index < cluster_count(cluster, role); index++) {
        const uint32_t node = cluster_node(cluster, role, index);
        const uint64_t traits = traits_of(plan, node);
        struct node_kind *kind = kinds;
        while (kind->count > 0 && kind->traits != traits) kind++;
        kind->traits = traits;
        if (kind->count < ALIKE_MAX) {
            if (chosen->count == STAND_INS_MAX) return false;
            kind->places[kind->count] = chosen->count;
            chosen->items[chosen->count++] = (struct stand_in){.node = node};
        }
        chosen->items[kind->places[kind->count++ % ALIKE_MAX]].weight++;
    }
    return true;
}

uint32_t stand_ins_count_within(const struct stand_ins *chosen, uint32_t nodes)
{
    /* Those that a fault singles out have the least weight, and are the likeliest to be missing. */
    uint32_t count = 0;
    for (uint32_t i = 0; i < chosen->count; i++) {
        const uint32_t own = chosen->items[i].weight;
        uint32_t with_lighter = 0;
        for (uint32_t j = 0; j < chosen->count; j++) {
            const uint32_t weight = chosen->items[j].weight;
            with_lighter += weight < own || (weight == own && j <= i) ? weight : 0;
        }
        count += with_lighter <= nodes;
    }
    return count;
}
