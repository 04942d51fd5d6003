/* nccl_log.h: the times that one of nccl-tests' programs printed. */
#pragma once

#include "sim/text/problems.h"

struct nccl_time {
    uint64_t bytes;
    double seconds; /* Out of place. */
};

struct nccl_log {
    uint32_t ranks;
    const char *operation;
    uint32_t passes; /* Round the ring: 2 for an all-reduce, 1 for each of its halves. */
    VECTOR(struct nccl_time) times;
};

/* False after an error. `ranks` is 0 to take it from the file. The caller frees `times`. */
bool nccl_log_read(const char *path, uint32_t ranks, struct nccl_log *log,
                   struct problems *problems);
