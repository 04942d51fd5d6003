/* A model to start your own from: linear regression with Huber's loss, which is quadratic for
 * errors up to 1 and linear beyond, so that outliers pull less.
 *
 *   cc -shared -fPIC $(pkg-config --cflags psim) huber.c -o huber.so
 *   psim job.ini --plugin ./huber.so --set model.kind=huber
 */
#include <psim.h>

static uint32_t describe(const struct psim_model_config *config, struct psim_variable *variables)
{
    variables[0] = (struct psim_variable){.name = "weight", .rows = config->inputs, .columns = 1};
    variables[1] = (struct psim_variable){.name = "bias", .rows = 1, .columns = 1, .is_bias = true};
    return 2;
}

static void evaluate(const struct psim_model_config *config, struct psim_pass *pass)
{
    const size_t width = config->inputs;
    const float *weight = pass->parameters;
    for (size_t row = 0; row < pass->rows; row++) {
        const float *x = &pass->inputs[row * width];
        float error = weight[width] - pass->labels[row];
        for (size_t i = 0; i < width; i++) error += weight[i] * x[i];
        const float clipped = error > 1 ? 1 : error < -1 ? -1 : error;
        pass->loss_sum += clipped * (error - clipped / 2);

        const float slope = clipped / (float)pass->rows;
        if (pass->gradient) {
            for (size_t i = 0; i < width; i++) pass->gradient[i] += slope * x[i];
            pass->gradient[width] += slope;
        }
        if (pass->input_gradient)
            for (size_t i = 0; i < width; i++)
                pass->input_gradient[row * width + i] = slope * weight[i];
    }
}

static const struct psim_model_type huber = {
    .name = "huber",
    .task = PSIM_REGRESSION,
    .describe = describe,
    .evaluate = evaluate,
};

static const struct psim_model_type *const models[] = {&huber, NULL};

const struct psim_plugin psim_plugin = {.version = PSIM_PLUGIN_VERSION, .models = models};
