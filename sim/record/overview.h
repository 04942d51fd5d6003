/* overview.h: one node's whole run in a fixed number of equal bins, which widen as it goes on. */
#pragma once

#include "sim/observe/listener.h"
#include "sim/record/tables.h"

enum { OVERVIEW_BINS = 256 };

/* All zeros is empty. */
struct overview {
    unsigned width_bits; /* A bin is 2 to this power of nanoseconds. */
    int64_t spent_ns[OVERVIEW_BINS][CATEGORY_ABSENT];
};

void overview_add(struct overview *overview, const struct span *span);

/* Fills `rows`, which has room for OVERVIEW_BINS, for a run that ended at `end_ns`, and returns how
 * many there are. Bins in which the node was absent throughout are left out. */
size_t overview_finish(struct overview *overview, uint32_t node, int64_t end_ns,
                       struct overview_row *rows);
