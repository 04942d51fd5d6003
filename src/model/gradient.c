#include "src/model/gradient.h"

#include "src/base/fatal.h"
#include "src/base/memory.h"
#include "src/model/kernels/kernels.h"
#include "src/model/narrowing.h"

#include <math.h>
#include <string.h>

enum { SCORE_CHUNK_ROWS = 256 };

static struct payload *batch_ids(struct batch batch)
{
    const struct dataset *data = batch.data;
    VECTOR(uint64_t) ids = {0};
    for (uint32_t r = 0; r < batch.count; r++) {
        const size_t *offsets = data->id_offsets + (size_t)batch.rows[r] * data->slots;
        for (size_t i = offsets[0]; i < offsets[data->slots]; i++) VECTOR_PUSH(ids, data->ids[i]);
    }
    struct payload *wanted =
        payload_new((struct payload_shape){.ids = ids_sort_unique(ids.items, ids.count)});
    if (ids.items) memcpy(payload_ids(wanted), ids.items, wanted->shape.ids * sizeof(uint64_t));
    free(ids.items);
    return wanted;
}

struct payload *gradient_ids(const struct model *model, struct batch batch)
{
    return model->embedding > 0 ? batch_ids(batch) : NULL;
}

static void embed(const struct model *model, const struct dataset *data, uint32_t row,
                  const struct payload *table, float *to)
{
    const size_t width = model->embedding;
    const size_t *offsets = data->id_offsets + (size_t)row * data->slots;
    float *initial = NEW_UNSET(float, width);
    memset(to, 0, data->slots * width * sizeof *to);
    for (uint32_t slot = 0; slot < data->slots; slot++, to += width)
        for (size_t i = offsets[slot]; i < offsets[slot + 1]; i++) {
            const float *values = payload_find_row(table, data->ids[i]);
            if (!values) model_initial_row(model, data->ids[i], initial);
            kernel_add_scaled(to, values ? values : initial, dataset_id_weight(data, i), width);
        }
    free(initial);
}

struct payload *gradient_gather(const struct model *model, struct batch batch,
                                const struct payload *table, const struct payload *parameters)
{
    const struct dataset *data = batch.data;
    struct payload *activations =
        payload_new((struct payload_shape){.dense = parameters ? model->parameter_count : 0,
                                           .inputs = batch.count * model->config.inputs,
                                           .labels = batch.count});
    if (parameters)
        memcpy(payload_dense(activations), payload_dense(parameters),
               model->parameter_count * sizeof(float));
    float *to = payload_inputs(activations);
    for (uint32_t r = 0; r < batch.count; r++, to += model->config.inputs) {
        const uint32_t row = batch.rows[r];
        dataset_copy_features(data, row, to);
        if (model->embedding > 0) embed(model, data, row, table, to + data->features);
        payload_labels(activations)[r] = data->labels[row];
    }
    return activations;
}

static void run_pass(const struct model *model, const struct payload *activations,
                     struct psim_pass *pass)
{
    pass->rows = activations->shape.labels;
    pass->inputs = payload_inputs(activations);
    pass->labels = payload_labels(activations);
    if (pass->rows == 0) return;
    const struct psim_model_type *type = model->type;
    pass->scratch = NEW_UNSET(
        float, type->scratch_floats ? type->scratch_floats(&model->config, pass->rows) : 0);
    float *scratch = pass->scratch;
    type->evaluate(&model->config, pass);
    free(scratch);
}

static struct payload *zero_gradient(const struct model *model, uint32_t rows, uint32_t inputs)
{
    struct payload *gradient =
        payload_new((struct payload_shape){.dense = model->parameter_count, .inputs = inputs});
    memset(payload_dense(gradient), 0, ((size_t)model->parameter_count + inputs) * sizeof(float));
    gradient->batch_rows = rows;
    return gradient;
}

static void add_penalty(const struct model *model, const float *parameters,
                        struct payload *gradient)
{
    for (uint32_t v = 0; v < model->variable_count && model->l2 > 0; v++)
        if (!model->variables[v].is_bias)
            kernel_add_scaled(payload_dense(gradient) + model->offsets[v],
                              parameters + model->offsets[v], (float)model->l2,
                              model_variable_size(model, v));
}

struct payload *gradient_dense(const struct model *model, const float *parameters,
                               const struct payload *activations)
{
    const uint32_t inputs = model->embedding > 0 ? activations->shape.inputs : 0;
    struct payload *gradient = zero_gradient(model, activations->shape.labels, inputs);
    struct psim_pass pass = {.parameters = parameters,
                             .gradient = payload_dense(gradient),
                             .input_gradient = inputs > 0 ? payload_inputs(gradient) : NULL};
    run_pass(model, activations, &pass);
    add_penalty(model, parameters, gradient);
    return gradient;
}

struct payload *gradient_scatter(const struct model *model, struct batch batch,
                                 struct payload *dense)
{
    if (model->embedding == 0) return dense;
    const struct dataset *data = batch.data;
    const size_t width = model->embedding;
    struct payload *wanted = batch_ids(batch);
    struct payload *gradient =
        payload_new((struct payload_shape){.dense = dense->shape.dense,
                                           .ids = wanted->shape.ids,
                                           .rows = wanted->shape.ids * model->embedding});
    gradient->batch_rows = dense->batch_rows;
    memcpy(payload_ids(gradient), payload_ids(wanted), wanted->shape.ids * sizeof(uint64_t));
    memcpy(payload_dense(gradient), payload_dense(dense), dense->shape.dense * sizeof(float));
    memset(payload_rows(gradient), 0, gradient->shape.rows * sizeof(float));
    for (size_t r = 0; r < batch.count; r++) {
        const size_t *offsets = data->id_offsets + (size_t)batch.rows[r] * data->slots;
        const float *slopes = payload_inputs(dense) + r * model->config.inputs + data->features;
        for (uint32_t slot = 0; slot < data->slots; slot++, slopes += width)
            for (size_t i = offsets[slot]; i < offsets[slot + 1]; i++)
                kernel_add_scaled(payload_find_row(gradient, data->ids[i]), slopes,
                                  dataset_id_weight(data, i), width);
    }
    payload_release(wanted);
    payload_release(dense);
    return gradient;
}

static struct payload *narrow_gradient(const struct model *model, struct batch batch,
                                       const float *parameters)
{
    struct narrowing narrowing = narrowing_create(model, batch, parameters);
    struct payload *narrow = gradient_dense(&narrowing.model, payload_dense(narrowing.activations),
                                            narrowing.activations);
    struct payload *gradient = zero_gradient(model, batch.count, 0);
    narrowing_widen(&narrowing, model, payload_dense(narrow), payload_dense(gradient));
    add_penalty(model, parameters, gradient);
    payload_release(narrow);
    narrowing_free(&narrowing);
    return gradient;
}

struct payload *gradient_compute(const struct model *model, struct batch batch,
                                 const float *parameters, const struct payload *table)
{
    if (narrowing_applies(model, batch.data)) return narrow_gradient(model, batch, parameters);
    struct payload *activations = gradient_gather(model, batch, table, NULL);
    struct payload *dense = gradient_dense(model, parameters, activations);
    payload_release(activations);
    return gradient_scatter(model, batch, dense);
}

static struct psim_pass score_batch(const struct model *model, struct batch batch,
                                    const struct payload *parameters)
{
    struct psim_pass pass = {.parameters = payload_dense(parameters)};
    if (narrowing_applies(model, batch.data)) {
        struct narrowing narrowing = narrowing_create(model, batch, pass.parameters);
        pass.parameters = payload_dense(narrowing.activations);
        run_pass(&narrowing.model, narrowing.activations, &pass);
        narrowing_free(&narrowing);
    } else {
        struct payload *activations = gradient_gather(model, batch, parameters, NULL);
        run_pass(model, activations, &pass);
        payload_release(activations);
    }
    return pass;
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

struct score model_score(const struct model *model, const struct payload *parameters,
                         const struct dataset *data, uint32_t most)
{
    const uint32_t count = MIN(most, data->rows);
    ASSERT(count > 0);
    double loss = 0;
    double correct = 0;
    for (uint32_t first = 0, size = 0; first < count; first += size) {
        /* No row is left to go alone, which batch normalization would refuse. */
        size = MIN(SCORE_CHUNK_ROWS, count - first) - (count - first == SCORE_CHUNK_ROWS + 1);
        uint32_t rows[SCORE_CHUNK_ROWS];
        const struct batch batch = {data, rows, size};
        for (uint32_t i = 0; i < batch.count; i++)
            rows[i] = (uint32_t)((uint64_t)(first + i) * data->rows / count);
        const struct psim_pass pass = score_batch(model, batch, parameters);
        loss += pass.loss_sum;
        correct += pass.correct == CORRECT_UNKNOWN ? (double)NAN : pass.correct;
    }
    return (struct score){loss / count + penalty(model, payload_dense(parameters)),
                          correct / count};
}
