#include "sim/text/text.h"
#include "src/base/random.h"
#include "src/ps/table/shard.h"
#include "tests/unit/harness.h"

#include <string.h>

static void add_variable(struct model *model, uint32_t rows, uint32_t columns)
{
    model->variables[model->variable_count] =
        (struct psim_variable){.rows = rows, .columns = columns};
    model->offsets[model->variable_count++] = model->parameter_count;
    model->parameter_count += rows * columns;
}

/* `expected` lists the sizes of each server's blocks, with a | after each server. */
static void check_blocks(const struct model *model, uint32_t servers, const char *expected)
{
    struct layout layout = layout_for_servers(model, servers, 0, PLACEMENT_SLICED);
    struct text found = {0};
    for (uint32_t server = 0; server < servers; server++) {
        for (uint32_t b = layout.first_block[server]; b < layout.first_block[server + 1]; b++)
            text_add(&found, "%s%u", b > layout.first_block[server] ? " " : "",
                     layout.blocks[b].count);
        text_add(&found, "|");
    }
    CU_ASSERT_STRING_EQUAL(found.items, expected);
    free(found.items);
    layout_free(&layout);
}

TEST(a_variable_is_sliced_by_paddles_rule)
{
    static const struct {
        uint32_t rows, columns, servers;
        const char *blocks;
    } cases[] = {
        {100, 300, 4, "10200|10200|9600||"}, /* Whole rows, and at least 8192 to a block. */
        {100, 300, 2, "15000|15000|"},
        {16383, 1, 2, "16383||"},
        {16384, 1, 2, "8192|8192|"},
        {100001, 1, 3, "33334|33334|33333|"},
        {1, 50000, 3, "50000|||"},
        {5, 10000, 4, "20000|20000|10000||"}, /* Rounding up leaves fewer blocks than servers. */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct model model = {0};
        add_variable(&model, cases[i].rows, cases[i].columns);
        check_blocks(&model, cases[i].servers, cases[i].blocks);
    }
}

TEST(blocks_are_dealt_round_robin_across_variables)
{
    struct model model = {0};
    add_variable(&model, 100, 300);
    add_variable(&model, 300, 1);
    add_variable(&model, 300, 60);
    add_variable(&model, 60, 1);
    check_blocks(&model, 4, "10200 9000|10200 9000|9600 60|300|");
}

/* Every value differs, and the ids span all 64 bits. */
static struct payload *numbered(const struct model *model, uint32_t ids, struct random *random)
{
    struct payload *whole =
        payload_new((struct payload_shape){model->parameter_count, ids, ids * model->embedding});
    for (size_t k = 0; k < ids; k++) payload_ids(whole)[k] = random_bits(random);
    ids_sort_unique(payload_ids(whole), ids);
    for (size_t i = 0; i < whole->shape.dense + whole->shape.rows; i++)
        payload_dense(whole)[i] = (float)i;
    return whole;
}

static void check_cut_and_join(const struct layout *layout, struct payload *whole)
{
    struct payload **parts = NEW_ARRAY(struct payload *, layout->shard_count);
    uint64_t bytes = 0;
    for (uint32_t shard = 0; shard < layout->shard_count; shard++) {
        parts[shard] = layout_cut(layout, whole, shard, ALL_VARIABLES);
        bytes += layout_wire_bytes(layout, parts[shard], shard, ALL_VARIABLES);
        for (size_t k = 0; k < parts[shard]->shape.ids; k++)
            CU_ASSERT_EQUAL(payload_ids(parts[shard])[k] % layout->shard_count, shard);
    }
    const size_t size = 8UL * whole->shape.ids + 4UL * (whole->shape.dense + whole->shape.rows);
    struct payload *joined = layout_join(layout, parts);
    CU_ASSERT_EQUAL(bytes, size);
    CU_ASSERT(memcmp(&joined->shape, &whole->shape, sizeof whole->shape) == 0 &&
              memcmp(joined->storage, whole->storage, size) == 0);
    payload_release(joined);
    for (uint32_t shard = 0; shard < layout->shard_count; shard++) payload_release(parts[shard]);
    free(parts);
}

TEST(every_value_and_row_goes_to_one_shard_and_comes_back)
{
    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct random random = {.seed = seed};
        struct model model = {.embedding = 1 + (uint32_t)random_below(&random, 4)};
        for (uint64_t left = 1 + random_below(&random, 4); left > 0; left--) {
            const uint32_t rows = 1 + (uint32_t)random_below(&random, 300);
            add_variable(&model, rows, 1 + (uint32_t)random_below(&random, 200));
        }
        const uint32_t shards = 1 + (uint32_t)random_below(&random, 7);
        struct payload *whole = numbered(&model, (uint32_t)random_below(&random, 30), &random);
        struct layout layout =
            seed % 2 ? layout_for_servers(&model, shards, 0, (enum placement)(seed / 2 % 3))
                     : layout_for_ring(&model, shards, 0);
        check_cut_and_join(&layout, whole);
        layout_free(&layout);
        payload_release(whole);
    }
}

static struct payload *one_row(uint64_t id, float value)
{
    struct payload *payload = payload_new((struct payload_shape){.ids = 1, .rows = 1});
    payload_ids(payload)[0] = id;
    payload_rows(payload)[0] = value;
    return payload;
}

TEST(a_row_is_made_by_its_first_update_and_starts_alike_on_any_shard)
{
    const uint64_t id = UINT64_MAX - 2;
    struct model model = {.type = &ctr_model, .embedding = 1, .seed = 5};
    add_variable(&model, 1, 1);
    model.initial = model_initial_values(&model);
    float initial = 0;
    model_initial_row(&model, id, &initial);
    CU_ASSERT(initial != 0);
    const struct optimizer sgd = {OPTIMIZER_SGD, 0.5};
    struct payload *gradient = one_row(id, 2);
    for (uint32_t servers = 1; servers <= 4; servers++) {
        struct layout layout = layout_for_servers(&model, servers, 0, PLACEMENT_SLICED);
        struct shard *shard = shard_create(&layout, (uint32_t)(id % servers), &sgd);
        struct payload *before = shard_read(shard, gradient, false);
        CU_ASSERT(payload_rows(before)[0] == initial && shard->rows.count == 0);
        shard_descend(shard, gradient, model.variable_count);
        struct payload *after = shard_read(shard, gradient, false);
        CU_ASSERT(payload_rows(after)[0] == initial - 1 && shard->rows.count == 1);
        payload_release(before);
        payload_release(after);
        shard_destroy(shard);
        layout_free(&layout);
    }
    payload_release(gradient);
    payload_release(model.initial);
}
