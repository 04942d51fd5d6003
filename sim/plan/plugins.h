/* plugins.h: what adds barriers and models. Only the command line loads one. */
#pragma once

#include "sim/text/problems.h"

#include <psim.h>

/* All zeros is empty. Plugins stay loaded until the process ends. */
struct plugins {
    VECTOR(const struct psim_plugin *) loaded; /* Followed by NULL, once there is one. */
};

/* Adds a shared object. */
void plugins_load(struct plugins *plugins, const char *path, struct problems *problems);
/* Adds one that was loaded from `path` in another way. */
void plugins_add(struct plugins *plugins, const struct psim_plugin *plugin, const char *path,
                 struct problems *problems);
/* What is wrong with a plugin that is to join `plugins`, in a new string; or NULL. */
char *plugins_check(const struct plugins *plugins, const struct psim_plugin *plugin);
void plugins_free(struct plugins *plugins);
