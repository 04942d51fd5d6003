/* rank_watch.h: waits in real time for a rank's next request, and tells when none will come. */
#pragma once

#include "sim/program/fork_server.h"

enum rank_state { RANK_SPEAKS, RANK_BLOCKED, RANK_SPINNING, RANK_INTERRUPTED };

struct watch_limits {
    int64_t blocked_ns;  /* Real time in which neither it nor its helpers used the CPU. */
    int64_t spinning_ns; /* Their CPU time, so that a busy machine does not count against them. */
    bool (*should_stop)(void *context); /* Optional. */
    void *stop_context;
};

/* RANK_SPEAKS also if it has died. */
enum rank_state rank_watch(struct rank_process process, const struct watch_limits *limits);
