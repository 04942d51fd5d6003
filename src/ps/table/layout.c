#include "src/ps/table/layout.h"

#include "src/base/memory.h"

#include <string.h>

enum { MIN_BLOCK_ELEMENTS = 8192 };

static uint32_t divide_up(uint32_t a, uint32_t b)
{
    return (uint32_t)(((uint64_t)a + b - 1) / b);
}

static struct layout empty_layout(const struct model *model, uint32_t shards, size_t blocks,
                                  uint64_t pretend_bytes)
{
    return (struct layout){.model = model,
                           .shard_count = shards,
                           .blocks = NEW_ARRAY(struct block, blocks),
                           .first_block = NEW_ARRAY(uint32_t, shards + 1),
                           .pretend_bytes = pretend_bytes};
}

static struct layout split_evenly(const struct model *model, uint32_t servers,
                                  uint64_t pretend_bytes)
{
    struct layout layout =
        empty_layout(model, servers, servers + model->variable_count, pretend_bytes);
    const uint64_t share = model->parameter_count / servers + 1; /* As in Paddle 2. */
    uint32_t blocks = 0;
    for (uint32_t shard = 0; shard < servers; shard++) {
        for (uint32_t v = 0; v < model->variable_count; v++) {
            const uint64_t from = MAX(shard * share, model->offsets[v]);
            const uint64_t to =
                MIN((shard + 1) * share, model->offsets[v] + model_variable_size(model, v));
            if (from < to)
                layout.blocks[blocks++] = (struct block){v, (uint32_t)from, (uint32_t)(to - from)};
        }
        layout.first_block[shard + 1] = blocks;
    }
    return layout;
}

/* Cuts each variable into at most `most_parts` blocks, and deals them round-robin. */
static struct layout deal_blocks(const struct model *model, uint32_t servers,
                                 uint64_t pretend_bytes, uint32_t most_parts)
{
    VECTOR(struct block) sliced = {0};
    for (uint32_t v = 0; v < model->variable_count; v++) {
        const uint32_t count = model_variable_size(model, v);
        const uint32_t width = model->variables[v].columns;
        const uint32_t parts = MIN(most_parts, MAX(1, count / MIN_BLOCK_ELEMENTS));
        const uint32_t size = divide_up(divide_up(count, parts), width) * width;
        for (uint32_t at = 0; at < count; at += size)
            VECTOR_PUSH(sliced, (struct block){v, model->offsets[v] + at, MIN(size, count - at)});
    }
    struct layout layout = empty_layout(model, servers, sliced.count, pretend_bytes);
    uint32_t dealt = 0;
    for (uint32_t shard = 0; shard < servers; shard++) {
        for (size_t i = shard; i < sliced.count; i += servers)
            layout.blocks[dealt++] = sliced.items[i];
        layout.first_block[shard + 1] = dealt;
    }
    free(sliced.items);
    return layout;
}

struct layout layout_for_servers(const struct model *model, uint32_t servers,
                                 uint64_t pretend_bytes, enum placement placement)
{
    struct layout layout = placement == PLACEMENT_EVEN
                               ? split_evenly(model, servers, pretend_bytes)
                               : deal_blocks(model, servers, pretend_bytes,
                                             placement == PLACEMENT_WHOLE ? 1 : servers);
    layout.placement = placement;
    return layout;
}

struct layout layout_for_ring(const struct model *model, uint32_t chunks, uint64_t pretend_bytes)
{
    struct layout layout = empty_layout(model, chunks, chunks, pretend_bytes);
    const uint64_t total = model->parameter_count;
    for (uint32_t chunk = 0; chunk < chunks; chunk++) {
        const uint32_t from = (uint32_t)(total * chunk / chunks);
        const uint32_t to = (uint32_t)(total * (chunk + 1) / chunks);
        layout.blocks[chunk] = (struct block){ALL_VARIABLES, from, to - from};
        layout.first_block[chunk + 1] = chunk + 1;
    }
    return layout;
}

void layout_free(struct layout *layout)
{
    free(layout->blocks);
    free(layout->first_block);
    sparse_traffic_destroy(layout->pretend_rows);
    *layout = (struct layout){0};
}

static bool is_of(const struct block *block, uint32_t variable)
{
    return variable == ALL_VARIABLES || block->variable == variable;
}

static bool includes_rows(const struct layout *layout, uint32_t variable)
{
    return layout->model->embedding > 0 &&
           (variable == ALL_VARIABLES || variable == layout->model->variable_count);
}

uint32_t layout_dense_count(const struct layout *layout, uint32_t shard, uint32_t variable)
{
    uint32_t count = 0;
    for (uint32_t b = layout->first_block[shard]; b < layout->first_block[shard + 1]; b++)
        if (is_of(&layout->blocks[b], variable)) count += layout->blocks[b].count;
    return count;
}

bool layout_holds(const struct layout *layout, uint32_t shard, uint32_t variable)
{
    return includes_rows(layout, variable) || layout_dense_count(layout, shard, variable) > 0;
}

static void cut_rows(const struct layout *layout, const struct payload *whole, uint32_t shard,
                     struct payload *part)
{
    const size_t width = part->shape.rows / part->shape.ids;
    size_t kept = 0;
    for (size_t k = 0; k < whole->shape.ids; k++) {
        if (payload_ids(whole)[k] % layout->shard_count != shard) continue;
        payload_ids(part)[kept] = payload_ids(whole)[k];
        memcpy(payload_rows(part) + kept++ * width, payload_rows(whole) + k * width,
               width * sizeof(float));
    }
}

struct payload *layout_cut(const struct layout *layout, struct payload *whole, uint32_t shard,
                           uint32_t variable)
{
    if (!whole || (layout->shard_count == 1 && variable == ALL_VARIABLES))
        return payload_retain(whole);
    struct payload_shape shape = {0};
    if (whole->shape.dense > 0) shape.dense = layout_dense_count(layout, shard, variable);
    if (includes_rows(layout, variable) && whole->shape.ids > 0) {
        for (uint32_t k = 0; k < whole->shape.ids; k++)
            shape.ids += payload_ids(whole)[k] % layout->shard_count == shard;
        shape.rows = shape.ids * (whole->shape.rows / whole->shape.ids);
    }
    struct payload *part = payload_new(shape);
    part->batch_rows = whole->batch_rows;
    if (shape.ids > 0) cut_rows(layout, whole, shard, part);
    if (shape.dense == 0) return part;
    float *to = payload_dense(part);
    for (uint32_t b = layout->first_block[shard]; b < layout->first_block[shard + 1]; b++) {
        const struct block *block = &layout->blocks[b];
        if (!is_of(block, variable)) continue;
        memcpy(to, payload_dense(whole) + block->offset, block->count * sizeof *to);
        to += block->count;
    }
    return part;
}

struct payload *layout_join(const struct layout *layout, struct payload *const *parts)
{
    if (layout->shard_count == 1 || !parts[0]) return payload_retain(parts[0]);
    uint32_t dense = 0;
    for (uint32_t shard = 0; shard < layout->shard_count; shard++)
        dense += parts[shard]->shape.dense;
    struct payload *whole = payload_union(parts, layout->shard_count, dense);
    whole->batch_rows = parts[0]->batch_rows;
    const size_t width = layout->model->embedding;
    for (uint32_t shard = 0; shard < layout->shard_count; shard++) {
        const struct payload *part = parts[shard];
        for (size_t k = 0; k < part->shape.ids; k++)
            memcpy(payload_find_row(whole, payload_ids(part)[k]), payload_rows(part) + k * width,
                   width * sizeof(float));
        if (part->shape.dense == 0) continue;
        const float *from = payload_dense(part);
        for (uint32_t b = layout->first_block[shard]; b < layout->first_block[shard + 1]; b++) {
            const struct block *block = &layout->blocks[b];
            memcpy(payload_dense(whole) + block->offset, from, block->count * sizeof *from);
            from += block->count;
        }
    }
    return whole;
}

uint64_t layout_dense_bytes(const struct layout *layout)
{
    return layout->pretend_bytes > 0 ? layout->pretend_bytes
                                     : layout->model->parameter_count * sizeof(float);
}

uint64_t layout_sparse_bytes(const struct payload *part)
{
    if (!part || part->shape.rows == 0) return 0;
    return part->shape.ids * sizeof(uint64_t) + part->shape.rows * sizeof(float);
}

uint64_t layout_shard_bytes(const struct layout *layout, uint32_t shard)
{
    const uint32_t total = layout->model->parameter_count;
    if (layout->pretend_bytes == 0)
        return layout_dense_count(layout, shard, ALL_VARIABLES) * sizeof(float);
    /* A model that really had the pretended size would be sliced evenly over the shards. */
    if (layout->placement != PLACEMENT_WHOLE) return layout->pretend_bytes / layout->shard_count;
    if (total == 0) return shard == 0 ? layout->pretend_bytes : 0;
    return (uint64_t)((double)layout->pretend_bytes *
                      layout_dense_count(layout, shard, ALL_VARIABLES) / total);
}

uint64_t layout_stored_bytes(const struct layout *layout, uint32_t shard)
{
    return layout_shard_bytes(layout, shard) +
           sparse_traffic_stored_bytes(layout->pretend_rows, shard);
}

uint64_t layout_wire_bytes(const struct layout *layout, const struct payload *part, uint32_t shard,
                           uint32_t variable)
{
    const uint64_t dense = part ? part->shape.dense : 0;
    uint64_t bytes = dense * sizeof(float);
    if (layout->pretend_bytes > 0 && (variable == ALL_VARIABLES || !part))
        bytes = layout_shard_bytes(layout, shard);
    else if (layout->pretend_bytes > 0)
        bytes = (uint64_t)((double)layout->pretend_bytes * (double)dense /
                           layout->model->parameter_count);
    return bytes + layout_sparse_bytes(part);
}
