/* checks.h: the part of the observer that knows a workload's protocol. It checks the invariants,
 * raises the incidents and says who waits for whom. Each protocol has a folder of its own. */
#pragma once

#include "sim/observe/listener.h"

struct gradient_counts {
    int64_t computed;
    int64_t applied; /* And still in the parameters. */
    int64_t discarded;
    int64_t lost;
    int64_t rolled_back;
    int64_t pending;
    int64_t cancelled; /* Steps that never produced one. */
};

/* What went into some gradients. */
struct effort {
    int64_t compute_ns; /* As no fault would have it. */
    uint64_t rows;
};

/* Where one node's time and gradients went. */
struct node_figures {
    int64_t spent_ns[CATEGORY_ABSENT];
    int64_t link_busy_ns; /* In its busier direction. */
    int64_t kept_waiting_ns;
    uint32_t step;
    struct gradient_counts gradients;
    struct effort kept;
    uint32_t threads; /* 0 where goodput is unknown. */
};

struct checks {
    uint64_t kinds; /* The OBS_BITs that `observe` wants. */
    /* Optional. Time has reached that of an observation, which nobody has seen yet. */
    void (*advance)(struct checks *checks, int64_t now_ns);
    /* The activities have seen it already. It owns any payload. */
    void (*observe)(struct checks *checks, const struct observation *observation);
    void (*close)(struct checks *checks, struct verdict verdict);
    /* After the last observation. Returns a hash of the final parameters. */
    uint64_t (*finish)(struct checks *checks);
    /* Optional. Adds what only the protocol can tell of a node. */
    void (*add_figures)(const struct checks *checks, uint32_t node, struct node_figures *figures);
    void (*destroy)(struct checks *checks);
};
