#include "src/model/gradient.h"

#include "src/base/fatal.h"
#include "src/base/memory.h"
#include "src/model/kernels.h"

#include <string.h>

enum { SCORE_CHUNK_ROWS = 256 };

static struct parcel *batch_ids(struct batch batch)
{
    const struct dataset *data = batch.data;
    VECTOR(uint64_t) ids = {0};
    for (uint32_t r = 0; r < batch.count; r++) {
        const size_t *offsets = data->id_offsets + (size_t)batch.rows[r] * data->slots;
        for (size_t i = offsets[0]; i < offsets[data->slots]; i++) VECTOR_PUSH(ids, data->ids[i]);
    }
    struct parcel *wanted =
        parcel_new((struct parcel_shape){.ids = ids_sort_unique(ids.items, ids.count)});
    if (ids.items) memcpy(parcel_ids(wanted), ids.items, wanted->shape.ids * sizeof(uint64_t));
    free(ids.items);
    return wanted;
}

struct parcel *gradient_ids(const struct model *model, struct batch batch)
{
    return model->embedding > 0 ? batch_ids(batch) : NULL;
}

static void embed(const struct model *model, const struct dataset *data, uint32_t row,
                  const struct parcel *table, float *to)
{
    const size_t width = model->embedding;
    const size_t *offsets = data->id_offsets + (size_t)row * data->slots;
    float *initial = NEW_UNSET(float, width);
    memset(to, 0, data->slots * width * sizeof *to);
    for (uint32_t slot = 0; slot < data->slots; slot++, to += width)
        for (size_t i = offsets[slot]; i < offsets[slot + 1]; i++) {
            const float *values = parcel_find_row(table, data->ids[i]);
            if (!values) model_initial_row(model, data->ids[i], initial);
            kernel_add_scaled(to, values ? values : initial, 1, width);
        }
    free(initial);
}

struct parcel *gradient_gather(const struct model *model, struct batch batch,
                               const struct parcel *table, const struct parcel *parameters)
{
    const struct dataset *data = batch.data;
    struct parcel *activations =
        parcel_new((struct parcel_shape){.dense = parameters ? model->parameter_count : 0,
                                         .inputs = batch.count * model->config.inputs,
                                         .labels = batch.count});
    if (parameters)
        memcpy(parcel_dense(activations), parcel_dense(parameters),
               model->parameter_count * sizeof(float));
    float *to = parcel_inputs(activations);
    for (uint32_t r = 0; r < batch.count; r++, to += model->config.inputs) {
        const uint32_t row = batch.rows[r];
        memcpy(to, data->inputs + (size_t)row * data->features, data->features * sizeof *to);
        if (model->embedding > 0) embed(model, data, row, table, to + data->features);
        parcel_labels(activations)[r] = data->labels[row];
    }
    return activations;
}

static void run_pass(const struct model *model, const struct parcel *activations,
                     struct psim_pass *pass)
{
    pass->rows = activations->shape.labels;
    pass->inputs = parcel_inputs(activations);
    pass->labels = parcel_labels(activations);
    if (pass->rows == 0) return;
    const struct psim_model_type *type = model->type;
    pass->scratch = NEW_UNSET(
        float, type->scratch_floats ? type->scratch_floats(&model->config, pass->rows) : 0);
    float *scratch = pass->scratch;
    type->evaluate(&model->config, pass);
    free(scratch);
}

struct parcel *gradient_dense(const struct model *model, const float *parameters,
                              const struct parcel *activations)
{
    const uint32_t inputs = model->embedding > 0 ? activations->shape.inputs : 0;
    struct parcel *gradient =
        parcel_new((struct parcel_shape){.dense = model->parameter_count, .inputs = inputs});
    memset(parcel_dense(gradient), 0, ((size_t)model->parameter_count + inputs) * sizeof(float));
    gradient->batch_rows = activations->shape.labels;

    struct psim_pass pass = {.parameters = parameters,
                             .gradient = parcel_dense(gradient),
                             .input_gradient = inputs > 0 ? parcel_inputs(gradient) : NULL};
    run_pass(model, activations, &pass);
    for (uint32_t v = 0; v < model->variable_count && model->l2 > 0; v++)
        if (!model->variables[v].is_bias)
            kernel_add_scaled(parcel_dense(gradient) + model->offsets[v],
                              parameters + model->offsets[v], (float)model->l2,
                              model_variable_size(model, v));
    return gradient;
}

struct parcel *gradient_scatter(const struct model *model, struct batch batch, struct parcel *dense)
{
    if (model->embedding == 0) return dense;
    const struct dataset *data = batch.data;
    const size_t width = model->embedding;
    struct parcel *wanted = batch_ids(batch);
    struct parcel *gradient =
        parcel_new((struct parcel_shape){.dense = dense->shape.dense,
                                         .ids = wanted->shape.ids,
                                         .rows = wanted->shape.ids * model->embedding});
    gradient->batch_rows = dense->batch_rows;
    memcpy(parcel_ids(gradient), parcel_ids(wanted), wanted->shape.ids * sizeof(uint64_t));
    memcpy(parcel_dense(gradient), parcel_dense(dense), dense->shape.dense * sizeof(float));
    memset(parcel_rows(gradient), 0, gradient->shape.rows * sizeof(float));
    for (size_t r = 0; r < batch.count; r++) {
        const size_t *offsets = data->id_offsets + (size_t)batch.rows[r] * data->slots;
        const float *slopes = parcel_inputs(dense) + r * model->config.inputs + data->features;
        for (uint32_t slot = 0; slot < data->slots; slot++, slopes += width)
            for (size_t i = offsets[slot]; i < offsets[slot + 1]; i++)
                kernel_add_scaled(parcel_find_row(gradient, data->ids[i]), slopes, 1, width);
    }
    parcel_release(wanted);
    parcel_release(dense);
    return gradient;
}

static double penalty(const struct model *model, const float *parameters)
{
    double squares = 0;
    for (uint32_t v = 0; v < model->variable_count && model->l2 > 0; v++) {
        if (model->variables[v].is_bias) continue;
        const float *values = parameters + model->offsets[v];
        for (uint32_t i = 0; i < model_variable_size(model, v); i++)
            squares += (double)values[i] * (double)values[i];
    }
    return model->l2 / 2 * squares;
}

struct score model_score(const struct model *model, const struct parcel *parameters,
                         const struct dataset *data, uint32_t most)
{
    const uint32_t count = MIN(most, data->rows);
    ASSERT(count > 0);
    double loss = 0;
    double correct = 0;
    for (uint32_t first = 0; first < count; first += SCORE_CHUNK_ROWS) {
        uint32_t rows[SCORE_CHUNK_ROWS];
        const struct batch batch = {data, rows, MIN(SCORE_CHUNK_ROWS, count - first)};
        for (uint32_t i = 0; i < batch.count; i++)
            rows[i] = (uint32_t)((uint64_t)(first + i) * data->rows / count);
        struct parcel *activations = gradient_gather(model, batch, parameters, NULL);
        struct psim_pass pass = {.parameters = parcel_dense(parameters)};
        run_pass(model, activations, &pass);
        parcel_release(activations);
        loss += pass.loss_sum;
        correct += pass.correct;
    }
    return (struct score){loss / count + penalty(model, parcel_dense(parameters)), correct / count};
}
