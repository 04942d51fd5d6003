/* ring_fit.h: the network on which psim's ring takes the times that nccl-tests measured. */
#pragma once

#include "tools/psim/calibrate/nccl_log.h"

struct ring_fit {
    int64_t latency_ns;
    double bandwidth;   /* Bytes a second. */
    bool shows_latency; /* Some size is small enough that latency is most of its time. */
};

/* False if the sizes are too small to show a bandwidth. */
bool ring_fit_find(const struct nccl_log *log, struct ring_fit *fit);
double ring_fit_seconds(const struct nccl_log *log, struct ring_fit fit, uint64_t bytes);
