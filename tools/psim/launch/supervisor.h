/* supervisor.h: starts this pod's children, watches them and the other pods, and ends the job. */
#pragma once

#include "tools/psim/launch/launch.h"

/* What became of the job. */
struct launch_end {
    json_t *notes; /* The last of each pod that could be heard: see peers.h. */
    json_t *cause; /* NULL if the job completed. */
    uint32_t restarts;
    int64_t time_ns;
    /* Of a watched job; otherwise NULL. */
    struct analysis *analysis;
    int64_t watched_until_ns;
    bool was_seen_whole;
};

/* Returns when no process of this pod is left, and the other pods have said the same. If `problems`
 * has or gets an error, nothing is started, and the other pods are told. */
struct launch_end supervise(struct launch *launch, struct problems *problems);
