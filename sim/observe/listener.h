/* listener.h: how the record, a trace or a command follows a run. Listeners live on rank 0. */
#pragma once
#include "sim/description/description.h"
#include "src/node/verdict.h"

/* How a node's time is spent. */
enum time_category {
    CATEGORY_COMPUTING,
    CATEGORY_TRANSFERRING,
    CATEGORY_WAITING,
    CATEGORY_DOWN,   /* Crashed or paused. */
    CATEGORY_ABSENT, /* Not started, finished, or given up. */
    CATEGORY_COUNT,
};

struct span {
    uint32_t node;
    uint32_t step;
    enum time_category time_category;
    int64_t from_ns;
    int64_t to_ns;
};

/* One phase of the barrier, from its first arrival until it opened or timed out. */
struct barrier_round {
    uint32_t step;
    enum psim_phase phase;
    bool timed_out;
    uint32_t arrived;
    uint32_t expected;
    uint32_t last_arriver; /* A node, or NO_NODE. */
    int64_t first_arrival_ns;
    int64_t ended_ns;
};

struct snapshot {
    uint32_t update;
    uint32_t generation;
    int64_t time_ns;
    double loss;                    /* NaN if there is no model, or no loss was asked for. */
    const struct payload *all;      /* The dense values and every sparse row. NULL with no model. */
    const struct payload *new_rows; /* The rows that changed; all of them in a new generation. */
};

/* Embed it in your own state. Every callback is optional. */
struct listener {
    uint64_t kinds; /* The OBS_BITs that `observe` wants. */
    void (*observe)(struct listener *listener, const struct observation *observation);
    /* Spans of no length are left out. */
    void (*span)(struct listener *listener, const struct span *span);
    void (*round)(struct listener *listener, const struct barrier_round *round);
    void (*snapshot)(struct listener *listener, const struct snapshot *snapshot);
    struct listener *next;
};

#define TELL_LISTENERS(first, callback, argument)                  \
    for (struct listener *each = (first); each; each = each->next) \
        if (each->callback) each->callback(each, (argument))
