/* waits.h: the longest waits in many runs of a job, which are spread over the ranks. */
#pragma once

#include "tools/psim/cli/workspace.h"

struct wait_counts {
    uint64_t steps;
    uint64_t alarms; /* Steps that waited for the survey's `timeout_ns` or longer. */
    uint64_t unfinished_runs;
    int64_t shortest_ns;
};

struct waits {
    struct wait_counts counts;
    VECTOR(int64_t) longest_ns; /* Descending. */
};

struct wait_survey {
    struct ranks ranks;
    const struct prepared *prepared; /* Its seed is changed for each run. */
    uint64_t runs;
    size_t kept; /* How many of the longest waits are wanted. */
    int64_t timeout_ns;
};

/* Collective. The result is on rank 0. */
struct waits waits_measure(const struct wait_survey *survey);

/* The shortest timeout that reads as it is printed, and that would have fired in at most `alarms`
 * steps. `alarms` is less than the number of waits kept. */
int64_t waits_timeout_allowing(const struct waits *waits, uint64_t alarms);
