/* python_plugin.h: a plugin that is a Python file. Its barriers and models are types of psim.h,
 * whose calls go to processes that the file's fork server makes. */
#pragma once

#include "sim/engine/ranks.h"
#include "sim/plan/plan.h"
#include "sim/program/fork_server.h"

struct python_plugin;

/* `server` is not yet launched. NULL after an error. */
struct python_plugin *python_plugin_load(struct fork_server server, const char *path,
                                         struct problems *problems);
const struct psim_plugin *python_plugin_types(const struct python_plugin *plugin);
void python_plugin_unload(struct python_plugin *plugin);

/* A Python model chooses its own. NULL for any other. */
struct payload *python_model_initial_values(const struct model *model);

/* What a Python barrier did that ended its run. */
struct barrier_error {
    int64_t time_ns;
    char message[2048];
};

/* Around each run, on every rank. A process makes one run at a time. */
void python_plugins_begin(const struct plan *plan);
/* Collective. The earliest error of the run, which lasts until the next begins; or NULL. */
const struct barrier_error *python_plugins_end(struct ranks ranks);
