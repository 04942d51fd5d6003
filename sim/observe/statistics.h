/* statistics.h: counts and distributions of what happened. */
#pragma once

#include "sim/description/description.h"
#include "sim/observe/histogram.h"

struct heter_profile {
    int64_t figures[PROFILE_FIGURES];
    bool was_profiled;
    bool has_stopped;
};

struct statistics {
    const struct description *description;
    uint32_t updates; /* Node 0's version. */
    int64_t updated_ns;
    bool has_updated;
    struct histogram step_time;
    struct histogram staleness;
    uint64_t restarts, evictions, rollbacks, checkpoints, failovers;
    uint64_t rollbacks_to_start;
    uint64_t updates_rolled_back;
    uint64_t *fired; /* Per fault. */
    struct heter_profile *heters;
};

#define STATISTICS_KINDS                                                                          \
    (OBS_BIT(OBS_UPDATED) | OBS_BIT(OBS_APPLIED) | OBS_BIT(OBS_STARTED) | OBS_BIT(OBS_EVICTED) |  \
     OBS_BIT(OBS_LOADED) | OBS_BIT(OBS_SAVED) | OBS_BIT(OBS_FAULT_BEGAN) | OBS_BIT(OBS_DROPPED) | \
     OBS_BIT(OBS_DELAYED) | OBS_BIT(OBS_DUPLICATED) | OBS_BIT(OBS_PROFILED) |                     \
     OBS_BIT(OBS_FINISHED) | OBS_BIT(OBS_TOOK_OVER))

struct statistics statistics_make(const struct description *description);
void statistics_free(struct statistics *statistics);
void statistics_observe(struct statistics *statistics, const struct observation *observation);
