/* diagnosis.h: why some nodes have not come: the roots of their waits, and one chain to the
 * deepest. */
#pragma once

#include "sim/observe/wait_graph.h"

/* Missing nodes that have a reason in common. */
struct cause_group {
    struct node_set nodes;
    struct finding first; /* The first node's own. */
    struct finding root;
};

enum { CHAIN_MAX = 6, CAUSE_GROUPS_MAX = 4, OTHERS_MAX = 8 };

struct diagnosis {
    /* To the earliest fault's root. If longer than CHAIN_MAX, `skipped` links precede the root. */
    struct finding chain[CHAIN_MAX];
    uint32_t length;
    uint32_t skipped;
    /* The first few missing nodes that the chain does not start from. */
    struct finding others[OTHERS_MAX];
    uint32_t other_count;
    /* The chain's group is the first. Nodes with yet other reasons are only counted. */
    struct cause_group groups[CAUSE_GROUPS_MAX];
    uint32_t group_count;
    uint32_t ungrouped;

    struct node_set culprits; /* Those that all the roots stand for. */
    bool has_cycle;
};

struct diagnosis diagnose(const struct wait_graph *graph, const struct node_set *missing);
void diagnosis_free(struct diagnosis *diagnosis);

/* All zeros if nobody was missing. */
static inline struct finding diagnosis_root(const struct diagnosis *diagnosis)
{
    return diagnosis->length > 0 ? diagnosis->chain[diagnosis->length - 1] : (struct finding){0};
}
