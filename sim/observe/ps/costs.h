/* costs.h: what a closed cost ledger comes to: what the trainers' time was lost to, and about how
 * much shorter the run would be without each resource or fault. */
#pragma once

#include "sim/observe/ps/cost_ledger.h"

struct cost {
    double lost_ns; /* The trainers', summed over them. No two costs share any. */
    double gain;    /* The share of the run that it adds to the critical path. */
    uint32_t node;  /* The one to blame, or NO_NODE. */
    uint32_t alike; /* How many others are as much to blame. */
};

struct costs {
    double total_ns;       /* The trainers' time from their planned starts. */
    struct cost *accounts; /* As the ledger's. The caller frees it. */
};

/* The activities must be closed too. `discarded_ns` is of all threads. */
struct costs costs_of(const struct cost_ledger *ledger, int64_t end_ns, double discarded_ns);
