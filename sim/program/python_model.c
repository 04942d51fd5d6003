/* A model's process is made for one seed and configuration, and serves every plan that has them.
 * tools/python/psim_adapter/plugin_model.py is the other end. */
#include "sim/program/plugin_process.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

static const int64_t PATIENCE_NS = 30 * SECOND;

struct pass_score {
    double loss_sum;
    int64_t correct; /* -1 if the model predicts no classes. */
};

struct python_model {
    struct psim_model_type base;
    const struct scenario *running;

    pthread_mutex_t lock; /* On the wall clock, passes come from several threads. */
    struct plugin_process host;
    json_t *config; /* With `seed`, what the process was made for. */
    uint64_t seed;
    json_t *variables;
    struct payload *initial;
    char *defect;
};

static struct python_model *self_of(const struct psim_model_type *type)
{
    return OWNER(type, struct python_model, base);
}

static json_t *describe_config(const struct psim_model_config *config)
{
    json_t *hidden = json_array();
    for (uint32_t i = 0; i < config->hidden_count; i++)
        json_array_append_new(hidden, json_count(config->hidden[i]));
    return json_pack("{so so so}", "inputs", json_count(config->inputs), "classes",
                     json_count(config->classes), "hidden", hidden);
}

static void forget(struct python_model *self)
{
    plugin_process_end(&self->host);
    json_decref(self->config);
    json_decref(self->variables);
    self->config = self->variables = NULL;
    payload_replace(&self->initial, NULL);
}

/* Has the process be this model's. */
static bool build(struct python_model *self, const struct model *model, struct plugin_fault *fault)
{
    json_t *config = describe_config(&model->config);
    if (self->initial && self->seed == model->seed && json_equal(self->config, config)) {
        json_decref(config);
        return true;
    }
    forget(self);
    self->config = config;
    self->seed = model->seed;
    struct plugin_process *host = &self->host;
    json_t *setup = json_copy(config);
    json_put(setup, "seed", json_owned_text(text_format("%" PRIu64, model->seed)));
    plugin_process_start(host, setup);
    if (!plugin_process_await(host, fault)) return false;
    self->variables = json_loads(host->reply, 0, NULL);
    const size_t skipped = strlen(host->reply) + 1;
    const size_t count = MIN((host->reply_size - skipped) / sizeof(float), PARAMETERS_MAX);
    self->initial = payload_new((struct payload_shape){.dense = (uint32_t)count});
    memcpy(payload_dense(self->initial), host->reply + skipped, count * sizeof(float));
    return true;
}

static uint32_t describe(const struct psim_model_config *config, struct psim_variable *variables)
{
    struct model *model = model_of(config);
    struct python_model *self = self_of(model->type);
    struct plugin_fault fault;
    if (!build(self, model, &fault)) {
        free(self->defect);
        self->defect = text_format("%s\n%s", fault.what, fault.traceback);
        model->defect = text_trim(self->defect);
        plugin_fault_free(&fault);
        return 0;
    }
    const size_t count = json_array_size(self->variables);
    ASSERT(count <= PSIM_VARIABLES_MAX);
    for (size_t v = 0; v < count; v++) {
        const json_t *variable = json_array_get(self->variables, v);
        variables[v] = (struct psim_variable){.rows = (uint32_t)frame_count(variable, "rows"),
                                              .columns = (uint32_t)frame_count(variable, "columns"),
                                              .is_bias = frame_flag(variable, "is_bias")};
        snprintf(variables[v].name, PSIM_NAME_MAX, "%s", frame_text(variable, "name"));
    }
    return (uint32_t)count;
}

static void evaluate(const struct psim_model_config *config, struct psim_pass *pass)
{
    const struct model *model = model_of(config);
    struct python_model *self = self_of(model->type);
    ASSERT(!pass->input_gradient);
    const size_t parameter_bytes = model->parameter_count * sizeof(float);
    const uint32_t request[] = {pass->rows, pass->gradient != NULL};
    pthread_mutex_lock(&self->lock);
    plugin_process_send(&self->host, request, sizeof request);
    plugin_process_send(&self->host, pass->parameters, parameter_bytes);
    plugin_process_send(&self->host, pass->inputs,
                        (size_t)pass->rows * config->inputs * sizeof(float));
    plugin_process_send(&self->host, pass->labels, pass->rows * sizeof(float));
    struct plugin_fault fault;
    /* Any figure of a run that went on without this gradient would be wrong. */
    if (!plugin_process_await(&self->host, &fault))
        plugin_fault_exit(&self->host, &fault, self->running);
    const struct pass_score *score = (const void *)self->host.reply;
    ASSERT(self->host.reply_size == sizeof *score + (pass->gradient ? parameter_bytes : 0));
    pass->loss_sum = score->loss_sum;
    pass->correct = score->correct < 0 ? CORRECT_UNKNOWN : (uint32_t)score->correct;
    if (pass->gradient) memcpy(pass->gradient, score + 1, parameter_bytes);
    pthread_mutex_unlock(&self->lock);
}

const struct psim_model_type *python_model_create(struct fork_server *server, uint32_t index,
                                                  const json_t *description)
{
    struct python_model *self = NEW(struct python_model);
    const char *name = frame_text(description, "name");
    self->base = (struct psim_model_type){name, (enum psim_task)frame_count(description, "task"),
                                          describe, NULL, evaluate};
    self->host = (struct plugin_process){server, "model", name, index, PATIENCE_NS};
    pthread_mutex_init(&self->lock, NULL);
    return &self->base;
}

void python_model_destroy(const struct psim_model_type *type)
{
    struct python_model *self = self_of(type);
    forget(self);
    pthread_mutex_destroy(&self->lock);
    free(self->defect);
    free(self);
}

static bool is_python(const struct model *model)
{
    return model->type && model->type->evaluate == evaluate;
}

/* Another plan may have had the process since this one was made. */
void python_model_begin(const struct plan *plan)
{
    if (!is_python(&plan->model)) return;
    struct python_model *self = self_of(plan->model.type);
    self->running = plan->scenario;
    struct plugin_fault fault;
    if (!build(self, &plan->model, &fault)) plugin_fault_exit(&self->host, &fault, self->running);
}

struct payload *python_model_initial_values(const struct model *model)
{
    if (!is_python(model)) return NULL;
    struct payload *initial = self_of(model->type)->initial;
    ASSERT(initial->shape.dense == model->parameter_count);
    return payload_retain(initial);
}
