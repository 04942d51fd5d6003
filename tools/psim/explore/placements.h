/* placements.h: every placement of up to so many faults, as a tree that is walked level by level.
 * The root is the scenario as it is. A run's children add one fault, at each site that comes after
 * its own last fault; so a later fault meets the resends and restarts that the earlier ones cause,
 * and no set of faults is tried in two orders.
 *
 * The tree is kept as nothing but each run's number of children. Any rank gets from a run's number
 * to its faults by running its ancestors again. */
#pragma once

#include "tools/psim/explore/explorer.h"
#include "tools/psim/explore/repertoire.h"

struct placement_settings {
    size_t most_faults;
    struct fault_lengths lengths; /* None for the usual ones. */
    bool skips;                   /* The placements that cannot differ from others. */
};

/* What a run adds to the tree. Plain bytes. */
struct placed_run {
    uint64_t children;
    bool is_astray; /* Its last fault did not strike at its site. */
};

struct placement_level {
    VECTOR(uint64_t) children; /* Of each run that has been noted. */
    /* The run whose children this rank is going through. */
    bool has_parent;
    uint64_t parent;
    uint64_t first_child;
    struct trial trial;
    struct site_survey survey;
};

struct placements {
    const struct explorer *explorer;
    struct placement_settings settings;
    struct repertoire repertoire;
    size_t faults; /* Of each run of the level under way. */
    uint64_t runs; /* Of that level. */
    struct placement_level levels[TRIAL_FAULTS_MAX];

    /* On rank 0. */
    uint64_t noted; /* Runs of this level. */
    uint64_t astray;
};

/* Starts at the level with no fault. */
struct placements *placements_create(const struct explorer *explorer,
                                     struct placement_settings settings);
void placements_destroy(struct placements *placements);

/* About how many runs there are with up to `most_faults`, for each number up to the settings'. It
 * costs one run. */
void placements_estimate(struct placements *placements, double runs[TRIAL_FAULTS_MAX + 1]);

/* Makes one run of the level, on any rank. A rank takes its runs in rising order. */
struct trial_result placements_try(struct placements *placements, uint64_t run, struct trial *trial,
                                   struct placed_run *placed);
/* On rank 0, for each run of the level in order. */
void placements_note(struct placements *placements, const struct placed_run *placed);

/* Collective, once all of a level's runs are noted. False if it was the last. */
bool placements_descend(struct placements *placements, struct ranks ranks);

/* On rank 0: with up to how many faults every run has been noted; -1 before the first. */
int64_t placements_exhausted(const struct placements *placements);
