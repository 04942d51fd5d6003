#include "src/model/dataset.h"

#include "src/base/fatal.h"
#include "src/base/memory.h"
#include "src/base/random.h"

#include <string.h>

void dataset_copy_features(const struct dataset *data, uint32_t row, float *to)
{
    if (!data->input_offsets) {
        memcpy(to, data->inputs + (size_t)row * data->features, data->features * sizeof *to);
        return;
    }
    memset(to, 0, data->features * sizeof *to);
    for (size_t i = data->input_offsets[row]; i < data->input_offsets[row + 1]; i++)
        to[data->input_columns[i]] = data->inputs[i];
}

static uint32_t shard_rows(const struct batching *batching, uint32_t trainer)
{
    ASSERT(trainer < batching->data->rows);
    return (batching->data->rows - trainer - 1) / batching->trainers + 1;
}

uint32_t batching_steps_per_epoch(const struct batching *batching, uint32_t trainer)
{
    return (shard_rows(batching, trainer) - 1) / batching->batch + 1;
}

uint32_t *batching_rows(const struct batching *batching, uint32_t trainer, uint32_t step,
                        uint32_t *count)
{
    ASSERT(step >= 1);
    const uint32_t shard = shard_rows(batching, trainer);
    const uint32_t per_epoch = batching_steps_per_epoch(batching, trainer);
    const uint32_t first = (step - 1) % per_epoch * batching->batch;
    struct random epoch =
        random_stream(batching->seed, RANDOM_SHUFFLE, trainer, (step - 1) / per_epoch);
    const uint64_t order = batching->shuffle ? random_bits(&epoch) : 0;

    *count = MIN(batching->batch, shard - first);
    uint32_t *rows = NEW_UNSET(uint32_t, *count);
    for (uint32_t i = 0; i < *count; i++) {
        const uint32_t place =
            batching->shuffle ? random_permute(order, first + i, shard) : first + i;
        rows[i] = place * batching->trainers + trainer;
    }
    return rows;
}
