/* shard.h: one holder's parameters with their optimizer state: blocks of the dense variables, and
 * the sparse rows that an update has touched. */
#pragma once

#include "src/base/id_map.h"
#include "src/base/memory.h"
#include "src/model/optimizer.h"
#include "src/model/payload_sum.h"
#include "src/node/packer.h"
#include "src/ps/table/layout.h"

struct shard_row {
    uint64_t id;
    bool changed; /* Since the last export. */
};

struct shard {
    const struct layout *layout;
    const struct optimizer *optimizer;
    uint32_t index;
    struct payload *dense; /* Shared with replies, so copied before a change. NULL with no model. */
    float *dense_state;
    struct optimizer_clock clocks[PSIM_VARIABLES_MAX + 1];
    struct id_map row_numbers; /* id -> 1 + its place in `rows` */
    VECTOR(struct shard_row) rows;
    VECTOR(float) row_floats; /* Each row's values, then its optimizer state. */
};

/* Starts from the model's initial values. */
struct shard *shard_create(const struct layout *layout, uint32_t index,
                           const struct optimizer *optimizer);
struct shard *shard_clone(const struct shard *shard);
void shard_destroy(struct shard *shard);
/* Packs `*shard`, which may be NULL; or replaces it with one whose rows all count as changed. */
void shard_pack(struct packer *packer, struct shard **shard, const struct layout *layout,
                uint32_t index, const struct optimizer *optimizer);

/* One optimizer step on a result of layout_cut. False if a parameter is no longer finite. */
bool shard_descend(struct shard *shard, struct payload *gradient, uint32_t variable);
/* The same on the payload_mean of `gradients`, in one pass over them. With none, nothing changes.
 */
bool shard_descend_mean(struct shard *shard, struct payload *const *gradients, size_t count);
/* For a trainer's own copy: its next step has the learning rate that follows so many updates. */
void shard_follow_schedule(struct shard *shard, uint32_t updates);
/* Adds `delta` as it is. Returns the same. */
bool shard_add(struct shard *shard, const struct payload *delta);
/* Overwrites the values that `values` holds. */
void shard_assign(struct shard *shard, struct payload *values);

/* The size of the rows that it holds; 0 for NULL. */
uint64_t shard_row_bytes(const struct shard *shard);

/* The rows whose ids are in `wanted`, with or without the dense values. */
struct payload *shard_read(const struct shard *shard, const struct payload *wanted,
                           bool with_dense);
/* The dense values, and the rows that have changed since the last export. */
struct payload *shard_export(struct shard *shard);
/* Makes the next export hold every row. */
void shard_mark_all_changed(struct shard *shard);
