/* From rows as they were read to the arrays of a data set. */
#include "sim/data/headroom.h"
#include "sim/data/readers.h"

#include <string.h>

/* Hands over a vector's items, cut to size. */
#define TAKE_ITEMS(to, vector) \
    ((to) = memory_resize((vector).items, (vector).count, sizeof *(to)), (vector).items = NULL)

static void keep_pairs(const struct schema *schema, struct raw_rows *raw_rows, struct dataset *set)
{
    for (size_t k = 0; k < raw_rows->keys.count; k++)
        raw_rows->keys.items[k] -= !schema->counts_from_zero;
    TAKE_ITEMS(set->input_columns, raw_rows->keys);
    set->input_offsets = NEW_ARRAY(size_t, (size_t)set->rows + 1);
    memcpy(set->input_offsets + 1, raw_rows->row_ends.items, set->rows * sizeof(size_t));
}

/* Puts each row's ids in the order of its slots' names, in place. */
static void sort_ids(const struct schema *schema, struct raw_rows *raw_rows, struct dataset *set)
{
    struct weighted_id {
        uint64_t id;
        float weight;
    };
    uint32_t *ranks = vocabulary_ranks(&schema->slots, true);
    VECTOR(struct weighted_id) row = {0};
    set->id_offsets = NEW_ARRAY(size_t, (size_t)set->rows * set->slots + 1);
    TAKE_ITEMS(set->ids, raw_rows->ids);
    if (raw_rows->weights.count > 0) {
        while (raw_rows->weights.count < raw_rows->ids.count) VECTOR_PUSH(raw_rows->weights, 1);
        TAKE_ITEMS(set->id_weights, raw_rows->weights);
    }
    for (size_t r = 0, first = 0; r < set->rows; first = raw_rows->row_ends.items[r++]) {
        const size_t end = raw_rows->row_ends.items[r];
        size_t *offsets = set->id_offsets + r * set->slots;
        row.count = 0;
        for (size_t k = first; k < end; k++) {
            offsets[ranks[raw_rows->keys.items[k]]]++;
            VECTOR_PUSH(row, (struct weighted_id){set->ids[k], dataset_id_weight(set, k)});
        }
        for (size_t s = 0; s < set->slots; s++) offsets[s] += s > 0 ? offsets[s - 1] : first;
        while (row.count-- > 0) {
            const size_t to = --offsets[ranks[raw_rows->keys.items[first + row.count]]];
            set->ids[to] = row.items[row.count].id;
            if (set->id_weights) set->id_weights[to] = row.items[row.count].weight;
        }
    }
    set->id_offsets[(size_t)set->rows * set->slots] = raw_rows->ids.count;
    free(row.items);
    free(ranks);
}

static bool fill_in_zeros(struct dataset *set, const struct source *source)
{
    if (!headroom_allows(sizeof(float) * (double)set->features * set->rows, source->problems,
                         source->place,
                         "standardized, which leaves no zeros, %u rows of %u features", set->rows,
                         set->features))
        return false;
    float *inputs = NEW_UNSET(float, (size_t)set->rows * set->features);
    for (uint32_t r = 0; r < set->rows; r++)
        dataset_copy_features(set, r, inputs + (size_t)r * set->features);
    free(set->inputs);
    free(set->input_offsets);
    free(set->input_columns);
    set->inputs = inputs;
    set->input_offsets = NULL;
    set->input_columns = NULL;
    return true;
}

bool row_storage_fill(const struct schema *schema, struct raw_rows *raw_rows, struct dataset *set)
{
    struct source *source = &raw_rows->source;
    const bool has_slots = schema->scenario->model.type == &ctr_model;
    set->rows = (uint32_t)raw_rows->labels.count;
    set->features = schema->features + schema->counts_from_zero;
    set->slots = has_slots ? (uint32_t)schema->slots.words.count : 0;
    if (set->features + set->slots == 0)
        return source_refuse(source, "the rows have no features%s",
                             schema->slots.words.count > 0 ? " but ids, which need kind = ctr"
                                                           : "");
    const double row_bytes = sizeof(float) + sizeof(size_t) * (set->slots + 1.0);
    if (!headroom_allows(row_bytes * set->rows, source->problems, source->place,
                         "%u rows of %u slots", set->rows, set->slots))
        return false;
    if (set->slots > 0) sort_ids(schema, raw_rows, set);
    TAKE_ITEMS(set->inputs, raw_rows->values);
    if (schema->format != FORMAT_LIBSVM) return true;
    keep_pairs(schema, raw_rows, set);
    return !schema->scenario->data.standardize || fill_in_zeros(set, source);
}
