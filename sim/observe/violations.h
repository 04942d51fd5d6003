/* violations.h: the invariants that a run has broken. */
#pragma once

#include "sim/text/text.h"

enum { VIOLATIONS_KEPT = 20 };

struct violation {
    const char *invariant; /* A short, stable name. */
    int64_t time_ns;
    char *message;
};

/* All zeros is empty. */
struct violations {
    uint64_t count;
    struct violation kept[VIOLATIONS_KEPT]; /* The first to be found, in order of time. */
};

PRINTF_LIKE(4, 5)
void violations_add(struct violations *violations, const char *invariant, int64_t time_ns,
                    const char *format, ...);
void violations_free(struct violations *violations);
