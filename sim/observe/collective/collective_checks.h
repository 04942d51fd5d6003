/* collective_checks.h: the checks for ranks that call collectives, be they a simulated script, a
 * watched job or dumps. The first trouble is the incident: after it, ranks are out of step. */
#pragma once

#include "sim/observe/collective/blame.h"
#include "sim/observe/collective/lateness.h"
#include "sim/observe/observer.h"

struct collective_settings {
    enum call_history history;
    /* Looks for a deadlock, and for a rank that has ended too soon, whenever all ranks wait. After
     * those, a mismatch or drift, the outcome is `aborted`. */
    bool aborts_on_violation;
    bool spares_unrecorded; /* Not even the only unrecorded rank is named for that alone. */
    /* Optional. They get their own kinds, and give the parameters' digest. The caller owns them. */
    struct checks *snapshots;
};

/* A rank as the incident found it. */
struct rank_scene {
    struct rank_stand stand;
    struct rank_call last_completed;
    const struct known_operation *place;
    enum rank_standing standing;
};

struct collective_checks {
    struct checks base;
    struct observer *observer;
    struct collective_settings settings;
    struct call_ledger ledger;
    struct attendances attendances;
    struct lateness lateness;
    struct collective_waits waits;
    uint32_t finished_count;
    int64_t disturbed_ns;   /* The first crash or error, or NEVER. */
    int64_t out_of_step_ns; /* The first exception or restart, after which calls may differ. */

    /* Of the incident; `scenes` is NULL until there is one. */
    struct blame blame;
    struct rank_scene *scenes;
    uint32_t witness; /* The rank whose call it is about, or NO_NODE. */
};

/* Makes them the observer's checks. */
struct collective_checks *collective_checks_create(struct observer *observer,
                                                   struct collective_settings settings);
