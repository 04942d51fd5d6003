/* collective_waits.h: who waits for whom among ranks that call collectives. */
#pragma once

#include "sim/observe/collective/call_ledger.h"
#include "sim/observe/wait_graph.h"

/* How the calls came to be known. */
enum call_history {
    HISTORY_LIVE,     /* As they were made. A call runs whether or not the rank waits for it. */
    HISTORY_RECORDED, /* Afterwards, from the first. A rank's calls run in its order. */
    HISTORY_PARTIAL,  /* The same, but the early ones are gone. */
};

/* One rank at one moment. */
struct rank_stand {
    struct finding finding;
    struct rank_call call; /* What it is in. */
    bool is_left_behind;   /* Those that it met there have completed the call. */
    bool is_doubtful;      /* It waits for nobody that is known, and yet may be only waiting. */
};

/* Whom a call is held up by. */
struct holdup {
    struct node_set nodes;
    bool leaves_behind;
};

struct collective_waits {
    struct wait_graph graph;
    const struct call_ledger *ledger;
    enum call_history history;
    bool spares_unrecorded;
    struct rank_stand *stands;     /* By node. */
    VECTOR(struct holdup) holdups; /* By meeting, less 1. */
    struct id_map holdup_numbers;
};

struct wait_rules {
    int64_t now_ns;
    bool follows_unknown; /* To ranks of which there is no evidence. */
    /* The job still runs, so only a wait for someone who has not come is sure to last. */
    bool is_running;
};

struct collective_waits collective_waits_make(const struct call_ledger *ledger,
                                              enum call_history history);
void collective_waits_free(struct collective_waits *waits);

/* Fills `stands` and the graph from the ledger as it is now. */
void collective_waits_survey(struct collective_waits *waits, struct wait_rules rules);

/* Has `node` wait, in `call`, for the dissenters, or be a root if it is one of them. Call
 * `collective_waits_open_dispute` first, for the meeting. */
uint32_t collective_waits_open_dispute(struct collective_waits *waits,
                                       const struct node_set *dissenters);
void collective_waits_join_dispute(struct collective_waits *waits, uint32_t meeting, uint32_t node,
                                   struct rank_call call);

/* The peer's unfinished call that pairs with this send or recv, or NULL. */
const struct rank_call *collective_waits_partner(const struct collective_waits *waits,
                                                 uint32_t node, const struct rank_call *call);
