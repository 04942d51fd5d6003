/* The built-in models. Each is a stack of dense layers with ReLU between them; linear, logistic
 * and softmax have one layer. */
#include "src/base/exact_math.h"
#include "src/model/kernels/kernels.h"
#include "src/model/model.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LAYERS_MAX = PSIM_VARIABLES_MAX / 2 };

struct network {
    uint32_t classes;
    uint32_t layers;
    size_t widths[LAYERS_MAX + 1]; /* Layer l maps widths[l] to widths[l + 1]. */
};

static struct network one_layer(const struct psim_model_config *config, uint32_t outputs)
{
    return (struct network){config->classes, 1, {config->inputs, outputs}};
}

static struct network stacked(const struct psim_model_config *config)
{
    struct network network = {config->classes, config->hidden_count + 1, {config->inputs}};
    for (uint32_t l = 0; l < config->hidden_count; l++) network.widths[l + 1] = config->hidden[l];
    network.widths[network.layers] = config->classes > 2 ? config->classes : 1;
    return network;
}

static uint32_t describe(const struct network *network, struct psim_variable *variables)
{
    for (size_t l = 0; l < network->layers; l++) {
        const uint32_t in = (uint32_t)network->widths[l];
        const uint32_t out = (uint32_t)network->widths[l + 1];
        struct psim_variable *weight = &variables[2 * l];
        struct psim_variable *bias = weight + 1;
        *weight = (struct psim_variable){.name = "weight", .rows = in, .columns = out};
        *bias = (struct psim_variable){.name = "bias", .rows = out, .columns = 1, .is_bias = true};
        if (network->layers == 1) continue;
        weight->init_range = sqrtf(6 / (float)(in + out)); /* Glorot's range. */
        snprintf(weight->name, sizeof weight->name, "weight%zu", l + 1);
        snprintf(bias->name, sizeof bias->name, "bias%zu", l + 1);
    }
    return 2 * network->layers;
}

/* Every layer's outputs, and as much again for their gradients. */
static size_t scratch_floats(const struct network *network, uint32_t rows)
{
    size_t floats = 0;
    for (uint32_t l = 1; l <= network->layers; l++) floats += network->widths[l];
    return 2 * floats * rows;
}

/* The three losses give one row's loss, and its derivative by each output in `slopes`. */

static double squared_error(const float *output, float label, float *slopes)
{
    const double error = (double)*output - (double)label;
    *slopes = (float)(2 * error);
    return error * error;
}

static double binary_entropy(const float *output, float label, float *slopes, uint32_t *correct)
{
    const double logit = (double)*output;
    const double tail = exact_exp(-fabs(logit));
    *slopes = (float)((logit >= 0 ? 1 : tail) / (1 + tail) - (double)label);
    *correct += (logit > 0) == (label > 0);
    return (logit > 0 ? logit : 0) - logit * (double)label + exact_log1p(tail);
}

static double cross_entropy(const float *outputs, size_t classes, size_t label, float *slopes,
                            uint32_t *correct)
{
    size_t best = 0;
    for (size_t c = 1; c < classes; c++)
        if (outputs[c] > outputs[best]) best = c;
    double total = 0;
    for (size_t c = 0; c < classes; c++) {
        const double share = exact_exp((double)outputs[c] - (double)outputs[best]);
        slopes[c] = (float)share;
        total += share;
    }
    for (size_t c = 0; c < classes; c++)
        slopes[c] = (float)((double)slopes[c] / total - (c == label));
    *correct += best == label;
    return exact_log(total) + (double)outputs[best] - (double)outputs[label];
}

static void score(const struct network *network, struct psim_pass *pass, const float *outputs,
                  float *slopes)
{
    const size_t width = network->widths[network->layers];
    for (size_t r = 0; r < pass->rows; r++, outputs += width, slopes += width) {
        const float label = pass->labels[r];
        if (network->classes == 0)
            pass->loss_sum += squared_error(outputs, label, slopes);
        else if (width == 1)
            pass->loss_sum += binary_entropy(outputs, label, slopes, &pass->correct);
        else
            pass->loss_sum += cross_entropy(outputs, width, (size_t)label, slopes, &pass->correct);
        for (size_t c = 0; c < width; c++) slopes[c] /= (float)pass->rows;
    }
}

/* Where one layer's numbers are during a pass. */
struct layer {
    size_t in, out;
    size_t offset; /* Of its weights among the parameters; its biases follow. */
    const float *inputs;
    float *outputs;
    float *slopes; /* The loss's derivative by each output. */
};

static void forward(const struct layer *layer, const struct psim_pass *pass, bool rectify)
{
    const float *weights = pass->parameters + layer->offset;
    for (size_t r = 0; r < pass->rows; r++)
        memcpy(layer->outputs + r * layer->out, weights + layer->in * layer->out,
               layer->out * sizeof(float));
    kernel_multiply_add(layer->outputs, (struct matrix){layer->inputs, layer->in, 1},
                        (struct matrix){weights, layer->out, 1}, pass->rows, layer->in, layer->out);
    if (!rectify) return;
    for (size_t i = 0; i < pass->rows * layer->out; i++)
        layer->outputs[i] = layer->outputs[i] < 0 ? 0 : layer->outputs[i];
}

/* `input_slopes` starts as zeros, or is NULL. */
static void backward(const struct layer *layer, const struct psim_pass *pass, float *input_slopes)
{
    const struct matrix slopes = {layer->slopes, layer->out, 1};
    float *gradient = pass->gradient + layer->offset;
    kernel_multiply_add(gradient, (struct matrix){layer->inputs, 1, layer->in}, slopes, layer->in,
                        pass->rows, layer->out);
    float *bias_gradient = gradient + layer->in * layer->out;
    for (size_t r = 0; r < pass->rows; r++)
        for (size_t c = 0; c < layer->out; c++)
            bias_gradient[c] += layer->slopes[r * layer->out + c];
    if (input_slopes)
        kernel_multiply_add(input_slopes, slopes,
                            (struct matrix){pass->parameters + layer->offset, 1, layer->out},
                            pass->rows, layer->out, layer->in);
}

static void evaluate(const struct network *network, struct psim_pass *pass)
{
    struct layer layers[LAYERS_MAX];
    struct layer next = {.inputs = pass->inputs, .outputs = pass->scratch};
    for (uint32_t l = 0; l < network->layers; l++) {
        next.in = network->widths[l];
        next.out = network->widths[l + 1];
        next.slopes = next.outputs + pass->rows * next.out;
        layers[l] = next;
        const bool is_last = l + 1 == network->layers;
        forward(&layers[l], pass, !is_last);
        if (is_last) score(network, pass, next.outputs, next.slopes);
        next.offset += (next.in + 1) * next.out;
        next.inputs = next.outputs;
        next.outputs = next.slopes + pass->rows * next.out;
    }
    if (!pass->gradient) return;
    for (uint32_t l = network->layers; l-- > 0;) {
        if (l == 0) {
            backward(&layers[0], pass, pass->input_gradient);
            break;
        }
        const struct layer *below = &layers[l - 1];
        const size_t count = pass->rows * below->out;
        memset(below->slopes, 0, count * sizeof(float));
        backward(&layers[l], pass, below->slopes);
        for (size_t i = 0; i < count; i++)
            below->slopes[i] = below->outputs[i] > 0 ? below->slopes[i] : 0;
    }
}

#define DEFINE_FAMILY(family, make_network)                                                       \
    static uint32_t family##_describe(const struct psim_model_config *config,                     \
                                      struct psim_variable *variables)                            \
    {                                                                                             \
        const struct network network = make_network;                                              \
        return describe(&network, variables);                                                     \
    }                                                                                             \
    static size_t family##_scratch(const struct psim_model_config *config, uint32_t rows)         \
    {                                                                                             \
        const struct network network = make_network;                                              \
        return scratch_floats(&network, rows);                                                    \
    }                                                                                             \
    static void family##_evaluate(const struct psim_model_config *config, struct psim_pass *pass) \
    {                                                                                             \
        const struct network network = make_network;                                              \
        evaluate(&network, pass);                                                                 \
    }

DEFINE_FAMILY(single, one_layer(config, 1))
DEFINE_FAMILY(per_class, one_layer(config, config->classes))
DEFINE_FAMILY(deep, stacked(config))

const struct psim_model_type linear_model = {"linear", PSIM_REGRESSION, single_describe,
                                             single_scratch, single_evaluate};
const struct psim_model_type logistic_model = {"logistic", PSIM_TWO_CLASSES, single_describe,
                                               single_scratch, single_evaluate};
const struct psim_model_type softmax_model = {"softmax", PSIM_CLASSES, per_class_describe,
                                              per_class_scratch, per_class_evaluate};
const struct psim_model_type mlp_model = {"mlp", PSIM_ANY_TASK, deep_describe, deep_scratch,
                                          deep_evaluate};
const struct psim_model_type ctr_model = {"ctr", PSIM_TWO_CLASSES, deep_describe, deep_scratch,
                                          deep_evaluate};
