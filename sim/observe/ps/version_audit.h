/* version_audit.h: checks that all shards sum the same trainers, that a pull returns a version that
 * existed, and that ssp's bound holds. */
#pragma once

#include "sim/observe/violations.h"
#include "sim/scenario/node_set.h"
#include "src/ps/protocol/job.h"

/* In sync mode shards are never more than a step apart. */
enum { RECENT_UPDATES = 4 };

struct ssp_clock {
    uint32_t completed;
    bool is_away;
    bool is_stale; /* From before a rollback, so perhaps too high, until the trainer joins. */
};

struct version_audit {
    const struct job *job;
    struct violations *violations;
    uint32_t generation;
    uint32_t newest_version; /* In this generation. */
    struct observation recent[RECENT_UPDATES];

    struct ssp_clock *clocks; /* NULL outside ssp. */
    uint32_t floor;           /* No member has completed fewer steps. */
};

#define VERSION_AUDIT_KINDS (OBS_BIT(OBS_STEP) | OBS_BIT(OBS_UPDATED) | OBS_BIT(OBS_RECOVERED))
#define SSP_AUDIT_KINDS                                                                       \
    (OBS_BIT(OBS_APPLIED) | OBS_BIT(OBS_ADMITTED) | OBS_BIT(OBS_JOINED) | OBS_BIT(OBS_LEFT) | \
     OBS_BIT(OBS_EVICTED) | OBS_BIT(OBS_EXCUSED) | OBS_BIT(OBS_DISCARDED) |                   \
     OBS_BIT(OBS_CAUGHT_UP))

struct version_audit version_audit_make(const struct job *job, struct violations *violations);
void version_audit_free(struct version_audit *audit);
/* Give it SSP_AUDIT_KINDS in ssp mode alone. */
void version_audit_observe(struct version_audit *audit, const struct observation *observation);

/* In ssp: the members that have completed the fewest steps. */
void version_audit_slowest(const struct version_audit *audit, struct node_set *slowest);
