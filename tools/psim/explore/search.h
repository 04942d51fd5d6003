/* search.h: trial after trial, shared among the ranks, until something ends it. The trials are
 * drawn at random, or are every placement of a few faults. */
#pragma once

#include "tools/psim/cli/progress.h"
#include "tools/psim/explore/coverage.h"
#include "tools/psim/explore/failures.h"
#include "tools/psim/explore/placements.h"

enum ending {
    NOT_ENDED,
    ENDED_BY_RUNS,
    ENDED_BY_TIME,
    ENDED_BY_FAILURE,
    ENDED_BY_SIGNAL,
    ENDED_BY_EXHAUSTION
};

extern const char *const ENDING_NAMES[];

struct search {
    struct ranks ranks;
    uint64_t runs;    /* At most; UINT64_MAX for no limit. */
    int64_t limit_ns; /* Of real time, from `started_ns`. */
    int64_t started_ns;
    bool finds_all;
    struct placement_settings exhaustive; /* No faults for a random search. */
    struct explorer explorer;
    struct placements *placements; /* NULL for a random search. */

    /* What comes of it, on rank 0. */
    enum ending ending;
    struct coverage coverage;
    struct failures failures;

    /* The search's own. */
    struct progress progress;
    uint64_t last_look;
};

/* Collective. Set the fields up to `placements`, and the rest to zero. */
void search_run(struct search *search);
