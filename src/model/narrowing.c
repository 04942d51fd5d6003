#include "src/model/narrowing.h"

#include "src/base/fatal.h"
#include "src/base/memory.h"

#include <string.h>

/* Below this, the zeros cost less than finding the columns. */
enum { FEATURES_LEAST = 1024 };

bool narrowing_applies(const struct model *model, const struct dataset *data)
{
    const struct psim_model_type *type = model->type;
    return data->input_offsets && data->features >= FEATURES_LEAST && model->embedding == 0 &&
           (type == &linear_model || type == &logistic_model || type == &softmax_model ||
            type == &mlp_model || type == &ctr_model);
}

uint32_t narrowing_most_inputs(const struct model *model, const struct dataset *data, uint32_t rows)
{
    if (!narrowing_applies(model, data)) return model->config.inputs;
    size_t longest = 0;
    for (size_t r = 0; r < data->rows; r++)
        longest = MAX(longest, data->input_offsets[r + 1] - data->input_offsets[r]);
    return (uint32_t)MIN(model->config.inputs, longest * rows + 1);
}

static int compare_columns(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left;
    const uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void gather_rows(const struct narrowing *narrowing, struct batch batch)
{
    const struct dataset *data = batch.data;
    const size_t width = narrowing->model.config.inputs;
    float *inputs = payload_inputs(narrowing->activations);
    memset(inputs, 0, batch.count * width * sizeof *inputs);
    for (size_t r = 0; r < batch.count; r++, inputs += width) {
        const uint32_t row = batch.rows[r];
        for (size_t i = data->input_offsets[row]; i < data->input_offsets[row + 1]; i++) {
            const uint64_t *found = bsearch(&(uint64_t){data->input_columns[i]}, narrowing->columns,
                                            width, sizeof *found, compare_columns);
            ASSERT(found);
            inputs[found - narrowing->columns] = data->inputs[i];
        }
        payload_labels(narrowing->activations)[r] = data->labels[row];
    }
}

struct narrowing narrowing_create(const struct model *model, struct batch batch,
                                  const float *parameters)
{
    const struct dataset *data = batch.data;
    VECTOR(uint64_t) columns = {0};
    VECTOR_PUSH(columns, 0); /* A model needs an input, though the rows be all zeros. */
    for (const uint32_t *row = batch.rows; row < batch.rows + batch.count; row++)
        for (size_t i = data->input_offsets[*row]; i < data->input_offsets[*row + 1]; i++)
            VECTOR_PUSH(columns, data->input_columns[i]);

    struct narrowing narrowing = {*model, .columns = columns.items};
    struct model *narrow = &narrowing.model;
    narrow->config.inputs = ids_sort_unique(columns.items, columns.count);
    narrow->l2 = 0;
    const char *wrong = model_describe(narrow);
    ASSERT(!wrong);
    narrowing.activations =
        payload_new((struct payload_shape){.dense = narrow->parameter_count,
                                           .inputs = batch.count * narrow->config.inputs,
                                           .labels = batch.count});
    gather_rows(&narrowing, batch);

    float *to = payload_dense(narrowing.activations);
    const size_t outputs = model->variables[0].columns;
    for (size_t c = 0; c < narrow->config.inputs; c++)
        memcpy(to + c * outputs, parameters + columns.items[c] * outputs, outputs * sizeof *to);
    memcpy(to + narrow->offsets[1], parameters + model->offsets[1],
           (model->parameter_count - model->offsets[1]) * sizeof *to);
    return narrowing;
}

void narrowing_widen(const struct narrowing *narrowing, const struct model *model,
                     const float *narrow, float *whole)
{
    const size_t outputs = model->variables[0].columns;
    for (size_t c = 0; c < narrowing->model.config.inputs; c++)
        memcpy(whole + narrowing->columns[c] * outputs, narrow + c * outputs,
               outputs * sizeof *whole);
    memcpy(whole + model->offsets[1], narrow + narrowing->model.offsets[1],
           (model->parameter_count - model->offsets[1]) * sizeof *whole);
}

void narrowing_free(struct narrowing *narrowing)
{
    payload_release(narrowing->activations);
    free(narrowing->columns);
}
