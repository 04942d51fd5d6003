/* lateness.h: how long each rank keeps its groups waiting, and who is a straggler. */
#pragma once

#include "sim/observe/collective/attendances.h"

struct rank_lateness {
    int64_t total_ns;
    int64_t worst_ns;
    int64_t last_ns; /* At the collective that it entered at `entered_ns`. */
    int64_t entered_ns;
    uint32_t times; /* How often it was late by a noticeable time. */
};

struct lateness {
    uint32_t nodes;
    struct rank_lateness *ranks;
    uint64_t collectives;
    int64_t first_ns, last_ns; /* Of the collectives that count. */
};

struct straggler {
    uint32_t node;   /* NO_NODE if there is none. */
    int64_t late_ns; /* In all, beyond a typical rank. */
    int64_t span_ns; /* Of the time over which that was measured. */
    uint32_t times;
    struct node_set alike; /* It, and those that are nearly as late. The caller frees it. */
};

struct lateness lateness_make(uint32_t nodes);
void lateness_free(struct lateness *lateness);
void lateness_add(struct lateness *lateness, const struct attendance *full);
struct straggler lateness_find_straggler(const struct lateness *lateness);
