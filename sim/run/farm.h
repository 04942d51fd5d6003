/* farm.h: numbered jobs spread over the ranks. Every rank works, and rank 0 also takes the results,
 * in job order, so what it makes of them does not depend on the number of ranks. */
#pragma once

#include "sim/engine/ranks.h"

/* What a job has to say. It may stay empty. */
struct farm_result {
    VECTOR(char) bytes;
};

void farm_result_add(struct farm_result *result, const void *bytes, size_t size);

struct farm {
    struct ranks ranks;
    uint64_t jobs; /* They count from 0. UINT64_MAX goes on until `take` stops it. */
    /* Runs on any one rank, which sees its jobs in rising order, and makes no collective call. The
     * result must depend on `job` alone. */
    void (*work)(void *context, uint64_t job, struct farm_result *result);
    /* Runs on rank 0. The bytes are aligned for any type, and last until it returns. False stops
     * the farm, and drops the results of the later jobs that have run by then. */
    bool (*take)(void *context, uint64_t job, const void *bytes, size_t size);
    void *context;
};

/* Collective. Returns, on every rank, how many results were taken. Rank 0 holds at most a few
 * hundred at a time, and sixteen more for each rank. */
uint64_t farm_run(const struct farm *farm);
