/* launch.h: one launcher's part in a job, as it is put together before any child starts. */
#pragma once

#include "sim/scenario/scenario.h"
#include "tools/psim/launch/board.h"
#include "tools/psim/launch/journal.h"
#include "tools/psim/launch/roster.h"

struct launch {
    struct ranks ranks;
    struct settings settings;
    struct strings command; /* The first word is a path. */
    char name[7];           /* The pod's. */
    struct journal journal;
    struct event_loop *loop;
    struct board *board;
    struct roster roster;
    uint32_t restarts;         /* Of the whole job, so far. */
    struct scenario *scenario; /* NULL without --scenario. */
    int64_t origin_ns;         /* When the children were first due to start, by monotonic_ns. */
    /* Both are NULL unless the job is being watched. */
    struct sightings *sightings;
    char *watch_folder;
};

static inline int64_t launch_now_ns(const struct launch *launch)
{
    return monotonic_ns() - launch->origin_ns;
}
