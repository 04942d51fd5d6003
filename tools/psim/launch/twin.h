/* twin.h: measures a watched job, and writes the scenario that behaves like it. */
#pragma once

#include "sim/description/description.h"
#include "src/base/id_map.h"
#include "tools/psim/cli/workspace.h"
#include "tools/psim/launch/launch.h"

struct twin_trainer {
    int64_t first_step_ns;
    uint32_t step;
    int64_t step_since_ns;
    int64_t waits_since_ns; /* NEVER while it works. */
    int64_t waited_ns;      /* In this step. */
    /* Over its steps after the second that no fault has touched. */
    double count, length_ns, work_ns, squared_work;
};

struct twin {
    struct cluster cluster;
    struct twin_trainer *trainers; /* By node. */
    int64_t disturbed_until_ns;
    uint32_t slow_faults;
    struct id_map sizes, kinds; /* By operation. */
    /* Of trainer:0 after its second step: what it has put into collectives, and its waits for them.
     */
    double reduced_bytes, all_reduces, other_calls;

    /* Set by others. */
    bool is_sync;
    uint64_t dense_bytes; /* Of a parameter-server job. */
};

struct twin twin_make(struct cluster cluster);
void twin_free(struct twin *twin);
void twin_observe(struct twin *twin, const struct description *description,
                  const struct observation *observation);

/* Better before the job than after it. */
void twin_check_path(const char *path, const char *scenario_path, struct problems *problems);
/* To the path of the launch's settings. */
void twin_save(const struct twin *twin, const struct launch *launch, struct workspace *workspace,
               struct problems *problems);
