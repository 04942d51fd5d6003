/* shrink.h: from a trial that fails to a small one that fails in the same way. */
#pragma once

#include "tools/psim/explore/explorer.h"

struct shrunk {
    uint64_t run; /* Counts from 0. */
    struct failure failure;
    size_t faults_drawn;
    struct trial trial;
    uint64_t attempts;
};

/* Starts from `drawn`, the trial of `run`. Ends when no change is left that keeps the failure, or
 * on a signal. */
struct shrunk shrink(const struct explorer *explorer, uint64_t run, const struct trial *drawn,
                     const struct failure *failure);
