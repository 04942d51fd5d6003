/* dataset.h: rows of training data, and which of them a trainer takes in a step. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dataset {
    uint32_t rows;
    uint32_t features;
    uint32_t slots;   /* Of sparse ids. */
    uint32_t classes; /* 0 if the labels are quantities; otherwise they are 0 .. classes - 1. */
    /* Rows x features. Or, if there are offsets, only what is not 0: row r has the inputs from
     * input_offsets[r] up to input_offsets[r + 1], each with its column. */
    float *inputs;
    size_t *input_offsets;
    uint32_t *input_columns;
    float *labels;
    /* Slot s of row r holds ids[id_offsets[r * slots + s] .. id_offsets[r * slots + s + 1]). */
    size_t *id_offsets;
    uint64_t *ids;
    float *id_weights; /* NULL if all are 1. */
};

/* Writes all the row's features, zeros too. */
void dataset_copy_features(const struct dataset *data, uint32_t row, float *to);

static inline float dataset_id_weight(const struct dataset *data, size_t at)
{
    return data->id_weights ? data->id_weights[at] : 1;
}

/* Row r belongs to trainer r mod `trainers`. A batch depends on trainer and step alone, so a
 * step number is all the data position that a restart or a checkpoint needs. */
struct batching {
    const struct dataset *data; /* NULL if there is no model. */
    uint32_t trainers;
    uint32_t batch; /* UINT32_MAX for a trainer's whole shard. */
    bool shuffle;
    uint64_t seed;
};

uint32_t batching_steps_per_epoch(const struct batching *batching, uint32_t trainer);

/* The step's row numbers, in a new array. */
uint32_t *batching_rows(const struct batching *batching, uint32_t trainer, uint32_t step,
                        uint32_t *count);
