/* verdict.h: how and when a run ended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum outcome {
    OUTCOME_OPEN,
    OUTCOME_COMPLETED,
    OUTCOME_ABORTED,
    OUTCOME_HUNG,
    OUTCOME_DIVERGED,
    OUTCOME_STOPPED,
    OUTCOMES,
};

/* Followed by NULL. */
extern const char *const OUTCOME_NAMES[];

struct verdict {
    enum outcome outcome;
    int64_t time_ns;
    bool is_silent; /* A hang with no event pending, as opposed to one with no progress. */
};
