/* ranks.h: the MPI processes that share a piece of work. A process started without mpirun never
 * starts MPI, which would take a third of a second. */
#pragma once

#include "sim/text/problems.h"

#include <mpi.h>

struct ranks {
    MPI_Comm comm; /* Not used if `count` is 1. */
    uint32_t rank;
    uint32_t count;
};

#define RANKS_ALONE ((struct ranks){MPI_COMM_NULL, 0, 1})

/* All the ranks of the job. Call each once. */
struct ranks ranks_start(void);
void ranks_stop(void);

/* On rank 0, when another has died or frozen. From then on the collective calls below involve no
 * other rank, and ranks_stop exits with EXIT_ENVIRONMENT, which has mpirun end the job. */
void ranks_abandon(void);

/* The rest are collective. */

/* The first `count` ranks; on the others, the result's `count` is 0. */
struct ranks ranks_first(struct ranks ranks, uint32_t count);
void ranks_free(struct ranks *ranks);

/* Waits for all without burning a core. */
void ranks_idle(struct ranks ranks);

/* The worst status that any rank's problems have. Rank 0 prints the problems of the lowest rank
 * with that status, so each is seen once. Empties `problems`. */
enum exit_status ranks_report(struct ranks ranks, struct problems *problems);

/* Gives every rank the bytes of rank 0. */
void ranks_share(struct ranks ranks, void *bytes, size_t size);

/* Whether `value` is the same on every rank. */
bool ranks_agree(struct ranks ranks, uint64_t value);
