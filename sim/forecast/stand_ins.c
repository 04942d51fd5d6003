#include "sim/forecast/stand_ins.h"

#include <xxhash.h>

/* More than one, since a fault may pick some of them, and they may wait for each other. */
enum { ALIKE_MAX = 8, ALIKE_FEW = 3 };

struct node_kind {
    uint64_t traits;
    uint32_t count;
    uint32_t nodes[ALIKE_MAX]; /* The first. */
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

static int compare_nodes(const void *a, const void *b)
{
    const struct stand_in *first = a;
    const struct stand_in *second = b;
    return (first->node > second->node) - (first->node < second->node);
}

/* NULL if it is one kind too many. */
static struct node_kind *kind_of(struct node_kind *kinds, const struct plan *plan, uint32_t node)
{
    const uint64_t traits = traits_of(plan, node);
    for (struct node_kind *kind = kinds; kind < kinds + STAND_INS_MAX; kind++) {
        if (kind->count == 0) kind->traits = traits;
        if (kind->traits == traits) return kind;
    }
    return NULL;
}

/* The most of each kind for which there is room. */
static uint32_t most_alike(const struct node_kind *kinds, const struct job *job, enum role role)
{
    /* These multiply the calls of a step. */
    const bool is_costly =
        role == ROLE_SERVER || (job_has_ring(job) && job->cluster.trainers > ALIKE_MAX);
    for (uint32_t alike = is_costly ? ALIKE_FEW : ALIKE_MAX; alike > 1; alike--) {
        uint32_t places = 0;
        for (uint32_t k = 0; k < STAND_INS_MAX; k++) places += MIN(alike, kinds[k].count);
        if (places <= STAND_INS_MAX) return alike;
    }
    return 1;
}

bool stand_ins_choose(const struct plan *plan, enum role role, struct stand_ins *chosen)
{
    const uint32_t first = cluster_node(&plan->job->cluster, role, 0);
    const uint32_t end = first + cluster_count(&plan->job->cluster, role);
    struct node_kind kinds[STAND_INS_MAX] = {0};
    for (uint32_t node = first; node < end; node++) {
        struct node_kind *kind = kind_of(kinds, plan, node);
        if (!kind) return false;
        if (kind->count < ALIKE_MAX) kind->nodes[kind->count] = node;
        kind->count++;
    }
    const uint32_t alike = most_alike(kinds, plan->job, role);
    chosen->count = 0;
    for (const struct node_kind *kind = kinds; kind < kinds + STAND_INS_MAX; kind++)
        for (uint32_t i = 0; i < MIN(alike, kind->count); i++)
            chosen->items[chosen->count++] =
                (struct stand_in){kind->nodes[i], (kind->count - i + alike - 1) / alike};
    qsort(chosen->items, chosen->count, sizeof *chosen->items, compare_nodes);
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

bool stand_ins_has(const struct stand_ins *chosen, uint32_t node)
{
    for (uint32_t i = 0; i < chosen->count; i++)
        if (chosen->items[i].node == node) return true;
    return false;
}

bool stand_ins_are_fewer(const struct stand_ins *chosen)
{
    for (uint32_t i = 0; i < chosen->count; i++)
        if (chosen->items[i].weight > 1) return true;
    return false;
}
