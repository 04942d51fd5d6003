/* blame.h: from the waits of a collective job to its culprits. A rank that may have been only
 * waiting is never one. */
#pragma once

#include "sim/observe/collective/attendances.h"
#include "sim/observe/collective/collective_waits.h"
#include "sim/observe/incidents.h"

/* Why nobody can be named. */
enum doubt {
    DOUBT_NONE,
    DOUBT_UNRECORDED,   /* The waits lead to several ranks of which there is no evidence. */
    DOUBT_ALL_INSIDE,   /* All have entered the call, and too few have left it. */
    DOUBT_ALL_COMPLAIN, /* All say that they waited, and not for what. */
    DOUBT_CIRCLE,       /* They seem to wait for each other, but one may be stuck by itself. */
    DOUBT_NO_MAJORITY,  /* Ranks disagree, and too few are known to say who is the odd one. */
    DOUBTS,
};

struct blame {
    enum incident_kind kind; /* INCIDENT_NONE unless it is a mismatch, a deadlock or drift. */
    struct node_set nodes;   /* The culprits; or, in doubt, those who cannot be cleared. */
    enum doubt doubt;
};

/* Each leaves `waits` surveyed, so that its graph leads to the blamed. */
struct blame blame_waits(struct collective_waits *waits, const struct node_set *waiters,
                         struct wait_rules rules);
/* Takes over `dissenters`. */
struct blame blame_dissenters(struct collective_waits *waits, const struct attendance *attendance,
                              struct node_set dissenters, int64_t now_ns);
/* The framework says that some ranks disagree, and those that are recorded do not. */
struct blame blame_unseen_mismatch(struct collective_waits *waits, int64_t now_ns);
