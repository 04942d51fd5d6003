#include "sim/program/plugin_process.h"
#include "sim/program/rank_watch.h"
#include "src/base/duration.h"

static const int64_t LOADING_PATIENCE_NS = 30 * SECOND;

struct python_plugin {
    struct fork_server server;
    json_t *description; /* The types' names are in it. */
    struct psim_plugin types;
};

static void add_types(struct python_plugin *plugin)
{
    const json_t *described = json_object_get(plugin->description, "barriers");
    const struct psim_barrier_type **barriers =
        NEW_ARRAY(const struct psim_barrier_type *, json_array_size(described) + 1);
    for (uint32_t i = 0; i < json_array_size(described); i++)
        barriers[i] = python_barrier_create(&plugin->server, i, json_array_get(described, i));
    described = json_object_get(plugin->description, "models");
    const struct psim_model_type **models =
        NEW_ARRAY(const struct psim_model_type *, json_array_size(described) + 1);
    for (uint32_t i = 0; i < json_array_size(described); i++)
        models[i] = python_model_create(&plugin->server, i, json_array_get(described, i));
    plugin->types = (struct psim_plugin){PSIM_PLUGIN_VERSION, barriers, models};
}

struct python_plugin *python_plugin_load(struct fork_server server, const char *path,
                                         struct problems *problems)
{
    if (!python_file_check(path, "plugin", problems)) return NULL;
    fork_server_launch(&server, "plugin", (char *[]){(char *)path, NULL}, -1);
    const enum rank_state state =
        rank_watch((struct rank_process){server.pid, server.control},
                   &(struct watch_limits){LOADING_PATIENCE_NS, LOADING_PATIENCE_NS});
    if (state != RANK_SPEAKS) {
        fork_server_interrupt(&server);
        problems_error(problems, (struct place){path, 0}, "has not loaded after %s: it %s",
                       label_duration(LOADING_PATIENCE_NS).text,
                       state == RANK_SPINNING ? "loops" : "blocks");
        return NULL;
    }
    json_t *description = fork_server_greet(&server, path, problems);
    if (!description) return NULL;
    struct python_plugin *plugin = NEW(struct python_plugin);
    *plugin = (struct python_plugin){server, description};
    add_types(plugin);
    if (plugin->types.barriers[0] || plugin->types.models[0]) return plugin;
    problems_error(problems, (struct place){path, 0},
                   "the plugin adds no barrier and no model; mark one with @psim.barrier, "
                   "@psim.torch_model or @psim.numpy_model");
    python_plugin_unload(plugin);
    return NULL;
}

const struct psim_plugin *python_plugin_types(const struct python_plugin *plugin)
{
    return &plugin->types;
}

void python_plugin_unload(struct python_plugin *plugin)
{
    const struct psim_plugin *types = &plugin->types;
    for (size_t i = 0; types->barriers[i]; i++) python_barrier_destroy(types->barriers[i]);
    for (size_t i = 0; types->models[i]; i++) python_model_destroy(types->models[i]);
    free((void *)types->barriers);
    free((void *)types->models);
    fork_server_stop(&plugin->server);
    json_decref(plugin->description);
    free(plugin);
}

void python_plugins_begin(const struct plan *plan)
{
    python_barrier_begin(plan->scenario);
    python_model_begin(plan);
}
