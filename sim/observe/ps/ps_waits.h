/* ps_waits.h: the graph of waits among servers, trainers and heters. */
#pragma once

#include "sim/observe/activity.h"
#include "sim/observe/ps/barrier_audit.h"
#include "sim/observe/ps/cost_ledger.h"
#include "sim/observe/ps/version_audit.h"
#include "sim/observe/wait_graph.h"

struct ps_waits {
    struct wait_graph graph;
    const struct job *job;
    const struct description *description;
    const struct activities *activities;
    const struct barrier_audit *barrier; /* NULL if the mode has none. */
    const struct version_audit *versions;
    const struct cost_ledger *ledger;
    const struct violations *violations;
    int64_t least_latency_ns;
    bool is_latency_constant;

    uint8_t *at_rendezvous; /* Per trainer of an elastic ring: its enum attendance. */

    /* The last barrier request that a fault has repeated, until a violation follows one. */
    struct message_fault repeat;
    uint64_t violations_before_repeat;

    /* By node: the root of the wait that it gave up on, as it was then. */
    struct id_map root_numbers;
    VECTOR(struct finding) roots;

    /* The moment that is asked about. */
    int64_t now_ns;
    uint32_t silent;            /* Whose heartbeats are missed, or NO_NODE. */
    struct node_set awaited;    /* By server:0. */
    int64_t least_transfers_ns; /* Of a step, and only with a barrier. */
    int64_t least_computing_ns;
};

extern const struct wait_graph PS_WAIT_GRAPH;

#define RENDEZVOUS_KINDS \
    (OBS_BIT(OBS_JOINED) | OBS_BIT(OBS_ARRIVED) | OBS_BIT(OBS_EVICTED) | OBS_BIT(OBS_OPENED))

void ps_waits_follow_rendezvous(struct ps_waits *waits, const struct observation *observation);

#define REPEAT_KINDS (OBS_BIT(OBS_DROPPED) | OBS_BIT(OBS_DUPLICATED))

void ps_waits_follow_repeats(struct ps_waits *waits, const struct observation *observation);
/* The repeat that a violation has followed, or NULL. */
const struct message_fault *ps_waits_miscounted(const struct ps_waits *waits);

/* The node that serves as server:0 just now; for an elastic ring, the manager. */
static inline uint32_t ps_waits_coordinator(const struct ps_waits *waits)
{
    if (waits->job->is_elastic) return cluster_node(&waits->job->cluster, ROLE_MANAGER, 0);
    return succession_primary(waits->activities->succession, COORDINATOR);
}

static inline bool ps_waits_is_down(const struct ps_waits *waits, uint32_t node)
{
    return activity_is_down(&waits->activities->nodes[node]);
}

void ps_waits_set_moment(struct ps_waits *waits, int64_t now_ns, uint32_t silent);
void ps_waits_note_give_up(struct ps_waits *waits, uint32_t node, const struct finding *root);
/* NULL unless the node has given up, and a fault was to blame. */
const struct finding *ps_waits_given_up_for(const struct ps_waits *waits, uint32_t node);
void ps_waits_free(struct ps_waits *waits);

/* Whom server:0 is keeping trainers waiting for, if anyone. */
void ps_waits_awaited(const struct ps_waits *waits, struct node_set *awaited);

/* The node's own state, whatever that of its peer. */
struct finding ps_waits_describe(const struct ps_waits *waits, uint32_t node);
