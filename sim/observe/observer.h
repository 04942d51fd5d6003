/* observer.h: everything that reads a run's stream of observations, on rank 0. Its parts keep
 * state in proportion to the nodes, and none reaches into a node. */
#pragma once

#include "sim/observe/incidents.h"
#include "sim/observe/ps/gradient_ledger.h"
#include "sim/observe/ps/snapshots.h"
#include "sim/observe/ps/time_split.h"
#include "sim/observe/statistics.h"

struct observer {
    const struct plan *plan;
    struct listener *listeners;
    uint64_t listened_kinds;
    uint64_t version_kinds;
    uint64_t shared_kinds; /* Most observations are of other kinds, and take a short way. */
    bool audits_barrier;
    bool warns;
    bool is_closed;
    struct XXH3_state_s *hash;

    struct verdict verdict;
    uint64_t digest;
    uint64_t parameters_digest;
    struct violations violations;
    struct activities activities;
    struct barrier_audit barrier;
    struct gradient_ledger gradients;
    struct version_audit versions;
    struct statistics statistics;
    struct time_split time_split;
    struct incidents incidents;
    struct snapshots snapshots;
};

struct observer *observer_create(const struct plan *plan, struct listener *listeners,
                                 bool wants_loss);
void observer_destroy(struct observer *observer);

/* Takes over their payloads. Times must not go backwards. */
void observer_take(struct observer *observer, const struct observation *observations, size_t count);
/* The run is decided, and its clock stops. Farewells and what the nodes hold may still follow. */
void observer_close(struct observer *observer, struct verdict verdict);
/* After the last observation: the final checks, snapshot and digests. */
void observer_finish(struct observer *observer);
