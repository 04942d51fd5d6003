/* observer.h: everything that reads a run's stream of observations, on rank 0. Its parts keep
 * state in proportion to the nodes, and none reaches into a node. */
#pragma once

#include "sim/observe/activity.h"
#include "sim/observe/checks.h"
#include "sim/observe/incidents.h"
#include "sim/observe/statistics.h"
#include "sim/observe/violations.h"
#include "src/node/sink.h"

struct observer {
    struct sink sink;
    const struct description *description;
    struct checks *checks; /* Set it before the first observation. The observer destroys it. */
    struct listener *listeners;
    uint64_t listened_kinds;
    bool is_closed;
    struct XXH3_state_s *hash;

    struct verdict verdict;
    uint64_t digest;
    uint64_t parameters_digest;
    struct violations violations;
    struct succession succession;
    struct activities activities;
    struct statistics statistics;
    struct incidents incidents;
};

struct observer *observer_create(const struct description *description, struct listener *listeners);
void observer_destroy(struct observer *observer);

/* After the last observation: the final checks and the digests. */
void observer_finish(struct observer *observer);

struct node_figures observer_node_figures(const struct observer *observer, uint32_t node);
