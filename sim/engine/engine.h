/* engine.h: what runs a world through time. */
#pragma once

#include "sim/engine/ranks.h"
#include "sim/engine/termination.h"
#include "src/node/sink.h"

struct engine_run {
    /* Its plan and options are set. The engine sets its rank and hooks, begins it and frees it. */
    struct world world;
    struct ranks ranks; /* For the virtual engine, no more than there are nodes. */
    struct sink *sink;  /* On rank 0 alone. The engine feeds it, and closes it. */
    /* Optional. Asked now and then on every rank; true on any ends the run as `stopped`. On rank
     * 0 it is asked on the thread that feeds the sink, which need not be the caller's. */
    bool (*should_stop)(void *context);
    void *stop_context;
    /* For the virtual engine. If set, on all ranks, it is read on rank 0 after every window, and
     * ends the run as `aborted` once it is not 0. */
    const uint64_t *violation_count;

    /* The results, on rank 0. */
    struct verdict verdict;
    uint64_t messages;
    uint64_t mpi_messages;
    VECTOR(uint32_t) lost_ranks; /* Those that died or froze. The caller frees it. */
    int64_t witnessed_ns;        /* If there are any: the time up to which nothing is missing. */
};

/* A conservative parallel simulation, whose result is the same on any number of ranks. */
void virtual_engine_run(struct engine_run *run);
/* The same on two ranks, of which one has the world and the other the sink. */
void pipeline_engine_run(struct engine_run *run);
/* The same world in real time. If it loses a rank, it returns on rank 0 alone. */
void wall_engine_run(struct engine_run *run);
