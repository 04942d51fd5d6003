/* workload.h: what is run. A workload makes its nodes, names its messages and says when the job is
 * over. The world and the engines know nothing else of it. */
#pragma once

#include "src/node/cluster.h"
#include "src/node/node.h"
#include "src/node/verdict.h"

/* Follows a run's lifecycle observations. Every rank has one, and all see the same. */
struct completion {
    /* Each returns how the job has ended by now, or OUTCOME_OPEN. */
    enum outcome (*never_starts)(struct completion *completion, uint32_t node);
    enum outcome (*observe)(struct completion *completion, const struct observation *observation);
    void (*destroy)(struct completion *completion);
};

struct workload {
    const struct job *job;
    void *context; /* For a workload whose nodes need more. */
    const struct protocol *protocol;
    struct cluster cluster;
    uint32_t hubs;    /* The first so many nodes talk to nearly everyone. */
    bool retransmits; /* As TCP does: a partition that ends has only held its messages up. */
    /* How many numbers a step works on, which stands for the host's time that it takes. */
    uint64_t step_cost;

    /* Makes the node that `identity` describes, all but its type. It does nothing until `start`. */
    struct node *(*create_node)(const struct workload *workload, struct node identity);
    struct completion *(*create_completion)(const struct workload *workload);
    void (*destroy_disk)(struct disk *disk);
};
