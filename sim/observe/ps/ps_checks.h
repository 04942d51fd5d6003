/* ps_checks.h: the checks and accounts for psim's own servers, trainers and heters. */
#pragma once

#include "sim/observe/observer.h"
#include "sim/observe/ps/costs.h"
#include "sim/observe/ps/gradient_ledger.h"
#include "sim/observe/ps/ps_incidents.h"
#include "sim/observe/ps/snapshots.h"
#include "sim/observe/ps/time_split.h"

struct ps_settings {
    const struct job *job;
    const struct distribution *latency;
    int64_t warn_ns;
    bool wants_loss; /* Of every snapshot. */
    struct forecaster forecaster;
};

struct ps_checks {
    struct checks base;
    const struct observer *observer;
    const struct job *job;
    uint64_t barrier_kinds; /* 0 if the mode has no barrier. */
    uint64_t version_kinds;

    struct barrier_audit barrier;
    struct gradient_ledger gradients;
    struct version_audit versions;
    struct cost_ledger ledger;
    struct costs costs; /* Once the run is closed. */
    struct time_split time_split;
    struct ps_incidents incidents;
    struct snapshots snapshots;
};

/* Makes them the observer's checks. */
struct ps_checks *ps_checks_create(struct observer *observer, struct ps_settings settings);
