/* throughput.h: the whole job's throughput and live trainers, in a fixed number of equal bins,
 * which widen as the run goes on. */
#pragma once

#include "sim/observe/listener.h"
#include "sim/record/writer.h"

enum { THROUGHPUT_BINS = 512 };

/* All zeros is empty. */
struct throughput {
    unsigned width_bits; /* A bin is 2 to this power of nanoseconds. */
    struct throughput_bin {
        double alive_ns; /* Summed over the trainers. */
        uint64_t applied;
    } bins[THROUGHPUT_BINS];
};

/* The span must be a trainer's. */
void throughput_add_span(struct throughput *throughput, const struct span *span);
void throughput_add_applied(struct throughput *throughput, int64_t time_ns, uint32_t gradients);

void throughput_write(struct throughput *throughput, int64_t end_ns, struct writer *writer);
