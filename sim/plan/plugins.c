#include "sim/plan/plugins.h"

#include <dlfcn.h>
#include <string.h>

static size_t count_uses(const struct psim_plugin *plugin, const char *name, bool is_model)
{
    size_t uses = 0;
    for (size_t i = 0; is_model && plugin->models && plugin->models[i]; i++)
        uses += plugin->models[i]->name && text_equal(plugin->models[i]->name, name);
    for (size_t i = 0; !is_model && plugin->barriers && plugin->barriers[i]; i++)
        uses += plugin->barriers[i]->name && text_equal(plugin->barriers[i]->name, name);
    return uses;
}

static char *check_name(const struct plugins *plugins, const struct psim_plugin *plugin,
                        const char *name, bool is_model)
{
    const char *kind = is_model ? "model" : "barrier";
    if (!name || !*name) return text_format("has a %s with no name", kind);
    size_t uses = count_uses(plugin, name, is_model) + count_uses(psim_builtins(), name, is_model);
    for (size_t i = 0; i < plugins->loaded.count; i++)
        uses += count_uses(plugins->loaded.items[i], name, is_model);
    if (uses > 1 || (is_model && text_equal(name, "none")))
        return text_format("has a %s named '%s', and that name is taken", kind, name);
    return NULL;
}

char *plugins_check(const struct plugins *plugins, const struct psim_plugin *plugin)
{
    if (plugin->version != PSIM_PLUGIN_VERSION)
        return text_format(
            "was built for version %u of the plugin interface; this psim has version %d",
            plugin->version, PSIM_PLUGIN_VERSION);
    char *wrong = NULL;
    size_t count = 0;
    for (size_t i = 0; !wrong && plugin->barriers && plugin->barriers[i]; i++, count++) {
        const struct psim_barrier_type *type = plugin->barriers[i];
        wrong = check_name(plugins, plugin, type->name, false);
        if (!wrong && (!type->create || !type->destroy || !type->arrive))
            wrong = text_format("has a barrier '%s' that lacks `create`, `destroy` or `arrive`",
                                type->name);
    }
    for (size_t i = 0; !wrong && plugin->models && plugin->models[i]; i++, count++) {
        const struct psim_model_type *type = plugin->models[i];
        wrong = check_name(plugins, plugin, type->name, true);
        if (!wrong && (!type->describe || !type->evaluate || (unsigned)type->task > PSIM_ANY_TASK))
            wrong = text_format(
                "has a model '%s' that lacks `describe`, `evaluate` or a valid `task`", type->name);
    }
    return count == 0 ? text_copy("adds no barrier and no model") : wrong;
}

void plugins_load(struct plugins *plugins, const char *path, struct problems *problems)
{
    const struct place place = {path, 0};
    /* Without a slash, dlopen would search the system's libraries and not the current folder. */
    char *file = text_format("%s%s", strchr(path, '/') ? "" : "./", path);
    void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    free(file);
    if (!handle) {
        problems_error(problems, place, "cannot be loaded: %s", dlerror());
        return;
    }
    const struct psim_plugin *plugin = dlsym(handle, "psim_plugin");
    if (plugin)
        plugins_add(plugins, plugin, path, problems);
    else
        problems_error(problems, place, "the plugin does not define `psim_plugin`");
}

void plugins_add(struct plugins *plugins, const struct psim_plugin *plugin, const char *path,
                 struct problems *problems)
{
    char *wrong = plugins_check(plugins, plugin);
    if (wrong) {
        problems_error(problems, (struct place){path, 0}, "the plugin %s", wrong);
        free(wrong);
        return;
    }
    VECTOR_RESERVE(plugins->loaded, plugins->loaded.count + 2);
    plugins->loaded.items[plugins->loaded.count++] = plugin;
    plugins->loaded.items[plugins->loaded.count] = NULL;
}

void plugins_free(struct plugins *plugins)
{
    free(plugins->loaded.items);
}
