#include "src/ps/table/shard.h"

#include "src/base/fatal.h"
#include "src/model/kernels/kernels.h"
#include "src/model/payload_sum.h"

#include <string.h>

static size_t row_width(const struct shard *shard)
{
    return shard->layout->model->embedding;
}

static size_t row_stride(const struct shard *shard)
{
    return row_width(shard) * (1 + optimizer_state_size(shard->optimizer));
}

static size_t dense_state_count(const struct shard *shard)
{
    return shard->dense ? shard->dense->shape.dense * optimizer_state_size(shard->optimizer) : 0;
}

static float *find_row(const struct shard *shard, uint64_t id)
{
    const int64_t number = id_map_get(&shard->row_numbers, id);
    return number ? shard->row_floats.items + (size_t)(number - 1) * row_stride(shard) : NULL;
}

/* Only a change makes a row, so what a table holds does not depend on who has read from it. */
static float *row_to_change(struct shard *shard, uint64_t id)
{
    const size_t stride = row_stride(shard);
    int64_t *number = id_map_at(&shard->row_numbers, id);
    if (*number == 0) {
        VECTOR_PUSH(shard->rows, (struct shard_row){.id = id});
        *number = (int64_t)shard->rows.count;
        VECTOR_RESERVE(shard->row_floats, shard->row_floats.count + stride);
        float *row = shard->row_floats.items + shard->row_floats.count;
        shard->row_floats.count += stride;
        memset(row, 0, stride * sizeof *row);
        model_initial_row(shard->layout->model, id, row);
    }
    shard->rows.items[*number - 1].changed = true;
    return shard->row_floats.items + (size_t)(*number - 1) * stride;
}

struct shard *shard_create(const struct layout *layout, uint32_t index,
                           const struct optimizer *optimizer)
{
    struct shard *shard = NEW(struct shard);
    *shard = (struct shard){.layout = layout, .optimizer = optimizer, .index = index};
    if (!layout->model->initial) return shard;
    struct payload *initial = layout_cut(layout, layout->model->initial, index, ALL_VARIABLES);
    shard_assign(shard, initial);
    payload_release(initial);
    shard->dense_state = NEW_ARRAY(float, dense_state_count(shard));
    return shard;
}

struct shard *shard_clone(const struct shard *shard)
{
    struct shard *clone = memory_copy(shard, 1, sizeof *shard);
    payload_retain(clone->dense);
    clone->dense_state = memory_copy(shard->dense_state, dense_state_count(shard), sizeof(float));
    clone->row_numbers = id_map_clone(&shard->row_numbers);
    clone->rows.items = memory_copy(shard->rows.items, shard->rows.count, sizeof(struct shard_row));
    clone->rows.capacity = clone->rows.count;
    clone->row_floats.items =
        memory_copy(shard->row_floats.items, shard->row_floats.count, sizeof(float));
    clone->row_floats.capacity = clone->row_floats.count;
    return clone;
}

void shard_destroy(struct shard *shard)
{
    if (!shard) return;
    payload_release(shard->dense);
    free(shard->dense_state);
    id_map_free(&shard->row_numbers);
    free(shard->rows.items);
    free(shard->row_floats.items);
    free(shard);
}

void shard_pack(struct packer *packer, struct shard **shard, const struct layout *layout,
                uint32_t index, const struct optimizer *optimizer)
{
    bool exists = *shard != NULL;
    PACK(packer, exists);
    if (packer_is_reading(packer)) {
        shard_destroy(*shard);
        *shard = exists ? shard_create(layout, index, optimizer) : NULL;
    }
    struct shard *moved = *shard;
    if (!moved) return;
    packer_move_payload(packer, &moved->dense);
    PACK_ARRAY(packer, moved->dense_state, dense_state_count(moved));
    PACK(packer, moved->clocks);
    PACK_VECTOR(packer, moved->rows);
    PACK_VECTOR(packer, moved->row_floats);
    if (!packer_is_reading(packer)) return;
    for (size_t i = 0; i < moved->rows.count; i++)
        *id_map_at(&moved->row_numbers, moved->rows.items[i].id) = (int64_t)i + 1;
    shard_mark_all_changed(moved);
}

static float *dense_to_change(struct shard *shard)
{
    if (shard->dense->references > 1) payload_replace(&shard->dense, payload_clone(shard->dense));
    return payload_dense(shard->dense);
}

/* Where a step has got to in the dense values. */
struct descent {
    struct payload_terms gradient; /* With no weights, its one part as it is. */
    size_t gradient_at;
    const float *before;
    float *after; /* May be `before`. */
    float *state;
};

/* Sums, copies and updates a little at a time, so that each array crosses the memory bus once. */
static bool descend_block(struct shard *shard, struct descent *descent, const struct block *block,
                          bool changes)
{
    struct optimizer_clock *clock = &shard->clocks[block->variable];
    if (changes) optimizer_tick(shard->optimizer, clock);
    bool finite = true;
    for (size_t at = 0; at < block->count; at += KERNEL_BLOCK) {
        const size_t count = MIN(KERNEL_BLOCK, block->count - at);
        if (descent->after != descent->before)
            memcpy(descent->after, descent->before, count * sizeof(float));
        if (changes) {
            _Alignas(64) float sum[KERNEL_BLOCK];
            const float *gradient =
                payload_dense(descent->gradient.parts[0]) + descent->gradient_at;
            if (descent->gradient.weights) {
                payload_sum_dense(descent->gradient, descent->gradient_at, count, sum);
                gradient = sum;
            }
            finite &= optimizer_step(shard->optimizer, clock, descent->after, descent->state,
                                     gradient, count);
            descent->gradient_at += count;
        }
        descent->before += count;
        descent->after += count;
        descent->state += count * optimizer_state_size(shard->optimizer);
    }
    return finite;
}

static bool descend_dense(struct shard *shard, struct payload_terms gradient, uint32_t variable)
{
    const struct layout *layout = shard->layout;
    ASSERT(gradient.parts[0]->shape.dense == layout_dense_count(layout, shard->index, variable));
    struct payload *after = shard->dense->references > 1 ? payload_new(shard->dense->shape)
                                                         : payload_retain(shard->dense);
    struct descent descent = {gradient, 0, payload_dense(shard->dense), payload_dense(after),
                              shard->dense_state};
    bool finite = true;
    for (uint32_t b = layout->first_block[shard->index]; b < layout->first_block[shard->index + 1];
         b++) {
        const struct block *block = &layout->blocks[b];
        finite &= descend_block(shard, &descent, block,
                                variable == ALL_VARIABLES || variable == block->variable);
    }
    payload_replace(&shard->dense, after);
    return finite;
}

static bool descend_rows(struct shard *shard, const struct payload *gradient)
{
    struct optimizer_clock *clock = &shard->clocks[shard->layout->model->variable_count];
    const size_t width = row_width(shard);
    optimizer_tick(shard->optimizer, clock);
    bool finite = true;
    for (size_t k = 0; k < gradient->shape.ids; k++) {
        float *row = row_to_change(shard, payload_ids(gradient)[k]);
        finite &= optimizer_step(shard->optimizer, clock, row, row + width,
                                 payload_rows(gradient) + k * width, width);
    }
    return finite;
}

bool shard_descend(struct shard *shard, struct payload *gradient, uint32_t variable)
{
    if (!gradient) return true;
    bool finite = descend_dense(shard, (struct payload_terms){&gradient, NULL, 1}, variable);
    if (variable == ALL_VARIABLES || variable == shard->layout->model->variable_count)
        finite &= descend_rows(shard, gradient);
    return finite;
}

bool shard_descend_mean(struct shard *shard, struct payload *const *gradients, size_t count)
{
    if (count == 0 || !gradients[0]) return true;
    if (count == 1) return shard_descend(shard, gradients[0], ALL_VARIABLES);
    float *weights = payload_mean_weights(gradients, count);
    const struct payload_terms mean = {gradients, weights, count};
    struct payload *rows = payload_sum_rows(mean);
    bool finite = descend_dense(shard, mean, ALL_VARIABLES);
    finite &= descend_rows(shard, rows);
    payload_release(rows);
    free(weights);
    return finite;
}

void shard_follow_schedule(struct shard *shard, uint32_t updates)
{
    for (size_t v = 0; v < COUNT_OF(shard->clocks); v++) shard->clocks[v].updates = updates;
}

uint64_t shard_row_bytes(const struct shard *shard)
{
    return shard ? shard->rows.count * (sizeof(uint64_t) + row_width(shard) * sizeof(float)) : 0;
}

bool shard_add(struct shard *shard, const struct payload *delta)
{
    if (!delta) return true;
    ASSERT(delta->shape.dense == shard->dense->shape.dense);
    float *values = dense_to_change(shard);
    kernel_add_scaled(values, payload_dense(delta), 1, delta->shape.dense);
    bool finite = kernel_check_finite(values, delta->shape.dense);
    const size_t width = row_width(shard);
    for (size_t k = 0; k < delta->shape.ids; k++) {
        float *row = row_to_change(shard, payload_ids(delta)[k]);
        kernel_add_scaled(row, payload_rows(delta) + k * width, 1, width);
        finite &= kernel_check_finite(row, width);
    }
    return finite;
}

void shard_assign(struct shard *shard, struct payload *values)
{
    if (!values) return;
    if (values->shape.ids == 0) {
        payload_replace(&shard->dense, payload_retain(values));
        return;
    }
    payload_replace(&shard->dense,
                    payload_new((struct payload_shape){.dense = values->shape.dense}));
    memcpy(payload_dense(shard->dense), payload_dense(values), values->shape.dense * sizeof(float));
    const size_t width = row_width(shard);
    for (size_t k = 0; k < values->shape.ids; k++)
        memcpy(row_to_change(shard, payload_ids(values)[k]), payload_rows(values) + k * width,
               width * sizeof(float));
}

static struct payload *read_rows(const struct shard *shard, const uint64_t *ids, uint32_t count,
                                 bool with_dense)
{
    if (!shard->dense || (count == 0 && with_dense)) return payload_retain(shard->dense);
    const size_t width = row_width(shard);
    const uint32_t dense = with_dense ? shard->dense->shape.dense : 0;
    struct payload *values = payload_new(
        (struct payload_shape){.dense = dense, .ids = count, .rows = count * (uint32_t)width});
    memcpy(payload_dense(values), payload_dense(shard->dense), dense * sizeof(float));
    for (size_t k = 0; k < count; k++) {
        float *to = payload_rows(values) + k * width;
        const float *row = find_row(shard, ids[k]);
        payload_ids(values)[k] = ids[k];
        if (row)
            memcpy(to, row, width * sizeof *row);
        else
            model_initial_row(shard->layout->model, ids[k], to);
    }
    return values;
}

struct payload *shard_read(const struct shard *shard, const struct payload *wanted, bool with_dense)
{
    if (!wanted) return read_rows(shard, NULL, 0, with_dense);
    return read_rows(shard, payload_ids(wanted), wanted->shape.ids, with_dense);
}

struct payload *shard_export(struct shard *shard)
{
    uint64_t *ids = NEW_UNSET(uint64_t, shard->rows.count);
    size_t count = 0;
    for (size_t i = 0; i < shard->rows.count; i++) {
        if (shard->rows.items[i].changed) ids[count++] = shard->rows.items[i].id;
        shard->rows.items[i].changed = false;
    }
    struct payload *values = read_rows(shard, ids, ids_sort_unique(ids, count), true);
    free(ids);
    return values;
}

void shard_mark_all_changed(struct shard *shard)
{
    for (size_t i = 0; i < shard->rows.count; i++) shard->rows.items[i].changed = true;
}
