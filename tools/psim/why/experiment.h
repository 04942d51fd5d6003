/* experiment.h: runs of one scenario with some things removed, spread over the ranks. */
#pragma once

#include "src/node/verdict.h"
#include "tools/psim/cli/workspace.h"
#include "tools/psim/why/removal.h"

/* Of one run. It goes between ranks as bytes. */
struct measurement {
    enum outcome outcome; /* OUTCOME_OPEN if it was not made. */
    int64_t time_ns;
    double goodput, samples_per_second;
};

struct experiment {
    struct workspace *workspace;
    const struct document *document;
    struct removals removals;
    uint64_t runs;
    bool is_interrupted;
};

struct causes {
    bool *is_cause; /* Per fault. The caller frees it. */
    bool is_least;  /* No smaller set will do. Otherwise only no part of this one. */
};

/* These are collective, and give their result on every rank. */

/* A run without each removal in turn, in a new array. */
struct measurement *experiment_measure_each(struct experiment *experiment);

/* For a job that fails: the faults without which it completes; none if it fails with none. */
struct causes experiment_find_causes(struct experiment *experiment, const struct measurement *each);
