#include "sim/record/warm_start.h"

#include "sim/record/sparse_replay.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

/* What keeps the record from fitting, in a new string, or NULL. */
static char *find_misfit(const struct record *record, const struct model *model)
{
    if (record->variables.count == 0) return text_copy("it has no parameters");
    if (record->snapshots.count == 0) return text_copy("it has no snapshot");
    for (uint32_t v = 0; v < model->variable_count; v++) {
        const struct psim_variable *wanted = &model->variables[v];
        const struct record_variable *found = record_find_variable(record, wanted->name);
        if (!found) return text_format("it has no variable '%s'", wanted->name);
        if (found->rows != wanted->rows || found->columns != wanted->columns)
            return text_format("its '%s' is %u x %u, and this model's is %u x %u", wanted->name,
                               found->rows, found->columns, wanted->rows, wanted->columns);
    }
    if (record->variables.count != model->variable_count)
        return text_format("it has %zu variables, and this model has %u", record->variables.count,
                           model->variable_count);
    if (record->sparse_width != model->embedding)
        return text_format("its embeddings have %u floats, and this model's have %u",
                           record->sparse_width, model->embedding);
    return NULL;
}

static struct payload *gather_rows(struct sparse_replay *replay, uint32_t dense)
{
    const uint32_t width = replay->record->sparse_width;
    const struct id_map *places = &replay->places;
    struct payload *values = payload_new((struct payload_shape){
        .dense = dense, .ids = (uint32_t)places->count, .rows = (uint32_t)places->count * width});
    uint64_t *ids = payload_ids(values);
    for (size_t i = 0, count = 0; i < places->capacity; i++)
        if (places->slots[i].used) ids[count++] = places->slots[i].key;
    ids_sort_unique(ids, places->count);
    for (size_t k = 0; k < places->count; k++)
        memcpy(payload_rows(values) + k * width, sparse_replay_row(replay, ids[k]),
               width * sizeof(float));
    return values;
}

static struct payload *read_last_snapshot(struct record *record, const struct model *model)
{
    const size_t last = record->snapshots.count - 1;
    struct sparse_replay replay = {.record = record};
    bool ok = record_check_tables(record);
    for (size_t snapshot = 0; ok && snapshot <= last; snapshot++) {
        ok = sparse_replay_advance(&replay, snapshot);
        replay.touched.count = 0;
    }
    struct payload *values = ok ? gather_rows(&replay, model->parameter_count) : NULL;
    sparse_replay_free(&replay);
    for (uint32_t v = 0; ok && v < model->variable_count; v++)
        ok = record_read_variable(record, record_find_variable(record, model->variables[v].name),
                                  last, payload_dense(values) + model->offsets[v]);
    if (!ok) payload_replace(&values, NULL);
    return values;
}

static bool is_finite(const struct payload *values)
{
    const float *floats = payload_dense(values);
    for (size_t i = 0; i < (size_t)values->shape.dense + values->shape.rows; i++)
        if (!isfinite(floats[i])) return false;
    return true;
}

struct payload *warm_start_load(const char *path, const struct model *model, uint64_t *hash,
                                struct place place, struct problems *problems)
{
    struct problems of_file = {0};
    struct record *record = record_open(path, &of_file);
    char *misfit = record ? find_misfit(record, model) : NULL;
    struct payload *values = record && !misfit ? read_last_snapshot(record, model) : NULL;
    record_close(record);
    if (values && !is_finite(values)) {
        misfit = text_copy("its run diverged, and its last parameters are not finite");
        payload_replace(&values, NULL);
    }
    if (values)
        *hash = XXH3_64bits(values->storage, payload_bytes(&values->shape) - sizeof *values);
    else if (misfit)
        problems_error(problems, place, "cannot start from %s: %s", path, misfit);
    else
        problems_error(problems, place, "%s %s", path, of_file.list.items[0].message);
    free(misfit);
    problems_free(&of_file);
    return values;
}
