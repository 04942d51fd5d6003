/* layout.h: which shard holds which parameters. A shard's dense values are its blocks end to end,
 * in the order of the variables; sparse rows go to shard (id mod shards). */
#pragma once

#include "src/model/model.h"
#include "src/node/payload.h"
#include "src/ps/table/sparse_traffic.h"

/* Where a variable's number is asked for: the sparse table comes after the dense variables. */
enum { ALL_VARIABLES = UINT8_MAX };

enum placement {
    PLACEMENT_SLICED, /* Each variable is cut by Paddle's rule, and the blocks dealt in turn. */
    PLACEMENT_EVEN,   /* All values, end to end, are cut into equal parts. */
    PLACEMENT_WHOLE,  /* The variables are dealt in turn. */
};

struct block {
    uint32_t variable;
    uint32_t offset; /* Within the whole model. */
    uint32_t count;
};

struct layout {
    const struct model *model;
    uint32_t shard_count;
    struct block *blocks;   /* Ordered by shard. */
    uint32_t *first_block;  /* shard_count + 1 entries. */
    uint64_t pretend_bytes; /* The dense values' size on the wire; 0 for their real one. */
    enum placement placement;
    struct sparse_traffic *pretend_rows; /* Owned; NULL without a table that is only traffic. */
};

struct layout layout_for_servers(const struct model *model, uint32_t servers,
                                 uint64_t pretend_bytes, enum placement placement);
/* Equal chunks, whatever the variables. */
struct layout layout_for_ring(const struct model *model, uint32_t chunks, uint64_t pretend_bytes);
void layout_free(struct layout *layout);

uint32_t layout_dense_count(const struct layout *layout, uint32_t shard, uint32_t variable);
bool layout_holds(const struct layout *layout, uint32_t shard, uint32_t variable);

/* One shard's part of one variable, or of all. `whole` may lack the dense values or the rows. */
struct payload *layout_cut(const struct layout *layout, struct payload *whole, uint32_t shard,
                           uint32_t variable);
/* The whole again, from one part per shard. */
struct payload *layout_join(const struct layout *layout, struct payload *const *parts);

/* What sending `part`, a result of layout_cut, costs. */
uint64_t layout_wire_bytes(const struct layout *layout, const struct payload *part, uint32_t shard,
                           uint32_t variable);
uint64_t layout_dense_bytes(const struct layout *layout);                 /* Of all shards. */
uint64_t layout_shard_bytes(const struct layout *layout, uint32_t shard); /* Dense ones. */
/* What a checkpoint of the shard holds, besides the rows that are really stored. */
uint64_t layout_stored_bytes(const struct layout *layout, uint32_t shard);
uint64_t layout_sparse_bytes(const struct payload *part);
