/* sparse_traffic.h: a sparse table that is never stored, and of which only the traffic exists. A
 * step draws ids, the k-th most common in proportion to k^-zipf, and that one's row lies on shard
 * (k - 1) mod shards. Drawing every id would take longer than all the rest of a run, so what is
 * drawn is each shard's count of distinct rows, with its mean and its variance. */
#pragma once

#include <stdint.h>

struct sparse_table {
    uint64_t rows; /* 0 if there is no table. */
    uint64_t row_bytes;
    uint32_t ids; /* Drawn in each step. */
    double zipf;
};

struct sparse_traffic *sparse_traffic_create(struct sparse_table table, uint32_t shards,
                                             uint64_t seed);
void sparse_traffic_destroy(struct sparse_traffic *traffic);

/* A trainer's steps, whose rows travel together. */
struct step_span {
    uint32_t last;
    uint32_t count; /* 0 for none. */
};

/* The distinct rows that the steps use on one shard: the same for their pull and their push. */
uint32_t sparse_traffic_rows(const struct sparse_traffic *traffic, uint32_t trainer,
                             struct step_span steps, uint32_t shard);

/* These take NULL for no table. */
uint64_t sparse_traffic_bytes(const struct sparse_traffic *traffic, uint64_t rows);
uint64_t sparse_traffic_stored_bytes(const struct sparse_traffic *traffic, uint32_t shard);
