/* shrink.h: from a trial that fails to a small one that fails in the same way. */
#pragma once

#include "tools/explore/explorer.h"

struct shrunk {
    struct trial trial;
    uint64_t attempts;
};

/* Ends when no single change is left that keeps the failure, or on a signal. */
struct shrunk shrink(const struct explorer *explorer, const struct trial *trial,
                     const struct failure *failure);
