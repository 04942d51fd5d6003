/* workspace.h: from a command line to a plan, for every command that reads scenarios. */
#pragma once

#include "sim/plan/plan.h"
#include "sim/plan/plugins.h"
#include "sim/program/python_plugin.h"
#include "sim/program/script.h"
#include "tools/psim/cli/command.h"

struct workspace {
    const struct invocation *invocation;
    struct plugins plugins;
    VECTOR(struct python_plugin *) python_plugins; /* Their types are among `plugins`. */
    struct inputs *inputs;
    struct script script;        /* Its `command` is NULL if there is none. */
    uint32_t ranks_for_trainers; /* 0 unless the command allows `trainers = ranks`. */
};

/* A scenario and its plan. Both are NULL after an error. */
struct prepared {
    struct scenario *scenario;
    struct plan *plan;
};

/* Loads the plugins. */
struct workspace workspace_open(const struct invocation *invocation, struct problems *problems);
void workspace_close(struct workspace *workspace);

/* Applies --set, --seed and --clock. */
void workspace_override(const struct workspace *workspace, struct document *document,
                        struct problems *problems);
/* The file; for a script that came with none, an empty scenario. NULL if it cannot be read. */
struct document *workspace_read_source(const struct workspace *workspace, const char *path,
                                       struct problems *problems);
/* The same, with those overrides. NULL if it cannot be read. */
struct document *workspace_read(const struct workspace *workspace, const char *path,
                                struct problems *problems);

/* `document` may be NULL. Keep one prepared scenario at a time: they share the loaded data. */
struct prepared workspace_prepare(struct workspace *workspace, const struct document *document,
                                  struct problems *problems);
void prepared_free(struct prepared *prepared);

/* A hash of the scenario and of the files that it names. */
uint64_t prepared_fingerprint(const struct prepared *prepared);
/* Collective. Each rank reads the files for itself, and on other hosts they may be other files:
 * this reports an error at `path` unless all have the same fingerprint. */
enum exit_status workspace_agree(const struct workspace *workspace, uint64_t fingerprint,
                                 const char *path);

/* Reports an error if `output` is the scenario, one of its files, or a plugin. */
void workspace_guard_output(const struct workspace *workspace, const struct plan *plan,
                            const char *output, struct problems *problems);

/* Ends a command line with --python, if it was given, and the script, if there is one. */
void workspace_add_script(const struct workspace *workspace, struct text *line);
/* The command that runs the scenario again, in a new string. */
char *workspace_replay_line(const struct workspace *workspace, const struct scenario *scenario);

/* The same with more options, which are quoted and each follow a space; or NULL. */
char *workspace_replay_with(const struct workspace *workspace, const struct scenario *scenario,
                            const char *options);
