/* script_workload.h: trainers that are processes of a user's script. A process runs only between a
 * reply and its next request, and the simulated clock stands still meanwhile. */
#pragma once

#include "sim/plan/plan.h"
#include "sim/program/parting.h"
#include "sim/program/rank_watch.h"
#include "sim/program/script.h"

/* What one run's nodes share on one MPI rank. */
struct script_job {
    const struct plan *plan;
    struct watch_limits limits;
    bool keeps_logs;
    bool takes_snapshots;
    struct line_trace *traces; /* Two, to be filled; or NULL. */
    bool traces_steps;         /* They count as operations that both must make. */

    VECTOR(char *) notes; /* trainer:0's, for the summary. The caller frees them. */
    char *parents_error;  /* What the code after spawn() raised, or NULL. The same. */
};

struct workload script_workload(struct script_job *job);
