#include "src/model/model.h"

#include "src/base/random.h"

#include <math.h>
#include <string.h>

static const float EMBEDDING_INIT_RANGE = 0.05F;

static const char *check_variable(const struct model *model, uint32_t index)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    const struct psim_variable *variable = &model->variables[index];
    if (!memchr(variable->name, 0, sizeof variable->name) || !variable->name[0] ||
        variable->name[strspn(variable->name, allowed)])
        return "has a variable whose name is not 1 to 31 letters, digits and underscores";
    for (uint32_t other = 0; other < index; other++)
        if (strcmp(model->variables[other].name, variable->name) == 0)
            return "has two variables with the same name";
    if (variable->rows == 0 || variable->columns == 0) return "has a variable with no elements";
    if (!isfinite(variable->init_range)) return "has an init_range that is not finite";
    return NULL;
}

const char *model_describe(struct model *model)
{
    model->variable_count = model->type->describe(&model->config, model->variables);
    if (model->defect) return model->defect;
    if (model->variable_count == 0 || model->variable_count > PSIM_VARIABLES_MAX)
        return "must have between 1 and 32 variables";
    uint64_t total = 0;
    for (uint32_t v = 0; v < model->variable_count; v++) {
        const char *wrong = check_variable(model, v);
        if (wrong) return wrong;
        model->offsets[v] = (uint32_t)total;
        total += (uint64_t)model->variables[v].rows * model->variables[v].columns;
        if (total > PARAMETERS_MAX) return "is over the limit of 250,000,000 parameters";
    }
    model->parameter_count = (uint32_t)total;
    return NULL;
}

void model_describe_filler(struct model *model, uint32_t count)
{
    model->variables[0] = (struct psim_variable){.name = "weight", .rows = count, .columns = 1};
    model->variable_count = count > 0;
    model->parameter_count = count;
}

static void fill_uniform(struct random random, float range, float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = range == 0 ? 0 : range * (float)(2 * random_unit(&random) - 1);
}

struct payload *model_initial_values(const struct model *model)
{
    if (model->parameter_count == 0) return NULL;
    struct payload *values = payload_new((struct payload_shape){.dense = model->parameter_count});
    for (uint32_t v = 0; v < model->variable_count; v++)
        fill_uniform(random_stream(model->seed, RANDOM_INITIAL_VALUE, v, 0),
                     model->variables[v].init_range, payload_dense(values) + model->offsets[v],
                     model_variable_size(model, v));
    return values;
}

void model_initial_row(const struct model *model, uint64_t id, float *row)
{
    struct random random =
        random_stream(model->seed, RANDOM_INITIAL_VALUE, PSIM_VARIABLES_MAX, (uint32_t)(id >> 32));
    random.counter = id << 32;
    fill_uniform(random, EMBEDDING_INIT_RANGE, row, model->embedding);
}
