#include "tools/psim/cli/workspace.h"

#include "sim/result/expectation.h"
#include "sim/run/crash_report.h"
#include "sim/run/prepare.h"
#include "sim/text/path.h"
#include "tools/psim/cli/embedded.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

static bool is(const struct option_use *option, const char *name)
{
    return strcmp(option->name, name) == 0;
}

static void load_plugin(struct workspace *workspace, const char *path, struct fork_server server,
                        struct problems *problems)
{
    if (!is_python_file(path)) {
        plugins_load(&workspace->plugins, path, problems);
        crash_report_install(true);
        return;
    }
    struct python_plugin *plugin = python_plugin_load(server, path, problems);
    if (!plugin) return;
    VECTOR_PUSH(workspace->python_plugins, plugin);
    plugins_add(&workspace->plugins, python_plugin_types(plugin), path, problems);
}

struct workspace workspace_open(const struct invocation *invocation, struct problems *problems)
{
    const char *python = invocation_option(invocation, "--python");
    const char *log_dir = invocation_option(invocation, "--log_dir");
    const struct fork_server server = {python ? python : "python3", PYTHON_ADAPTER};
    struct workspace workspace = {
        .invocation = invocation,
        .inputs = inputs_create(),
        .script = {server, invocation->script, log_dir ? log_dir : "log",
                   .keeps_logs_of_own_runs = invocation->ranks.rank == 0}};
    bool needs_python = invocation->script;
    for (size_t i = 0; i < invocation->options.count; i++) {
        const struct option_use *option = &invocation->options.items[i];
        if (!is(option, "--plugin")) continue;
        load_plugin(&workspace, option->value, server, problems);
        needs_python |= is_python_file(option->value);
    }
    if (python && !needs_python)
        problems_error(problems, (struct place){"--python", 0},
                       "is for a script, as in `psim -- train.py`, or for --plugin FILE.py");
    if (log_dir && !invocation->script)
        problems_error(problems, (struct place){"--log_dir", 0},
                       "is for a script, as in `psim -- train.py`");
    return workspace;
}

void workspace_close(struct workspace *workspace)
{
    script_stop(&workspace->script);
    inputs_destroy(workspace->inputs);
    plugins_free(&workspace->plugins);
    for (size_t i = 0; i < workspace->python_plugins.count; i++)
        python_plugin_unload(workspace->python_plugins.items[i]);
    free(workspace->python_plugins.items);
}

void workspace_override(const struct workspace *workspace, struct document *document,
                        struct problems *problems)
{
    for (size_t i = 0; i < workspace->invocation->options.count; i++) {
        const struct option_use *option = &workspace->invocation->options.items[i];
        if (is(option, "--set")) document_override(document, option->name, option->value, problems);
        if (!is(option, "--seed") && !is(option, "--clock")) continue;
        char *origin = text_format("%s %s", option->name, option->value);
        char *value = text_copy_part(option->value, strcspn(option->value, "\r\n"));
        document_set(document, "run", option->name + 2, value, origin);
        free(value);
        free(origin);
    }
}

/* Where the keys of a script with no scenario come from. */
static const char NO_SCENARIO[] = "command line";

static bool lacks_scenario(const struct workspace *workspace)
{
    return workspace->script.command &&
           workspace->invocation->operands.items[0] == workspace->script.command[0];
}

struct document *workspace_read_source(const struct workspace *workspace, const char *path,
                                       struct problems *problems)
{
    return lacks_scenario(workspace) ? document_parse(NO_SCENARIO, "", problems)
                                     : document_read(path, problems);
}

struct document *workspace_read(const struct workspace *workspace, const char *path,
                                struct problems *problems)
{
    struct document *document = workspace_read_source(workspace, path, problems);
    if (document) workspace_override(workspace, document, problems);
    return document;
}

struct prepared workspace_prepare(struct workspace *workspace, const struct document *document,
                                  struct problems *problems)
{
    struct prepared prepared = {0};
    const struct scenario_context context = {.has_script = workspace->script.command != NULL,
                                             .plugins = workspace->plugins.loaded.items,
                                             .ranks = workspace->ranks_for_trainers,
                                             .check_expectation = expectation_check};
    if (document) prepared.scenario = scenario_create(document, context, problems);
    if (prepared.scenario)
        prepared.plan = context.has_script
                            ? plan_prepare_script(prepared.scenario, workspace->inputs,
                                                  &workspace->script, problems)
                            : plan_prepare(prepared.scenario, workspace->inputs, problems);
    if (!prepared.plan) prepared_free(&prepared);
    return prepared;
}

void prepared_free(struct prepared *prepared)
{
    plan_destroy(prepared->plan);
    scenario_destroy(prepared->scenario);
    *prepared = (struct prepared){0};
}

uint64_t prepared_fingerprint(const struct prepared *prepared)
{
    const struct plan *plan = prepared->plan;
    char *text = document_print(plan->scenario->document);
    uint64_t hash = XXH3_64bits(text, strlen(text));
    free(text);
    for (size_t i = 0; i < plan->files.count; i++)
        hash = XXH3_64bits_withSeed(&plan->files.items[i].hash, sizeof hash, hash);
    return hash;
}

enum exit_status workspace_agree(const struct workspace *workspace, uint64_t fingerprint,
                                 const char *path)
{
    const struct ranks ranks = workspace->invocation->ranks;
    if (ranks_agree(ranks, fingerprint)) return EXIT_PASSED;
    struct problems problems = {0};
    problems_error(&problems, (struct place){path, 0},
                   "the ranks see different versions of this scenario or its files");
    return ranks_report(ranks, &problems);
}

void workspace_guard_output(const struct workspace *workspace, const struct plan *plan,
                            const char *output, struct problems *problems)
{
    bool is_input = path_same_file(output, plan->scenario->document->path);
    if (plan->script) is_input |= path_same_file(output, plan->script->command[0]);
    for (size_t i = 0; i < plan->files.count; i++)
        is_input |= path_same_file(output, plan->files.items[i].path);
    for (size_t i = 0; i < workspace->invocation->options.count; i++) {
        const struct option_use *option = &workspace->invocation->options.items[i];
        is_input |= is(option, "--plugin") && path_same_file(output, option->value);
    }
    if (is_input)
        problems_error(problems, (struct place){output, 0},
                       "is an input of this run, so it cannot be an output; choose another path");
}

static void add_word(struct text *line, const char *word)
{
    char *quoted = path_shell_quote(word);
    text_add(line, " %s", quoted);
    free(quoted);
}

void workspace_add_script(const struct workspace *workspace, struct text *line)
{
    const char *python = invocation_option(workspace->invocation, "--python");
    if (python) add_word(line, "--python"), add_word(line, python);
    if (!workspace->script.command) return;
    add_word(line, "--");
    for (char *const *word = workspace->script.command; *word; word++) add_word(line, *word);
}

char *workspace_replay_line(const struct workspace *workspace, const struct scenario *scenario)
{
    return workspace_replay_with(workspace, scenario, NULL);
}

char *workspace_replay_with(const struct workspace *workspace, const struct scenario *scenario,
                            const char *options)
{
    struct text line = {0};
    text_add(&line, "psim");
    if (!lacks_scenario(workspace)) add_word(&line, scenario->document->path);
    for (size_t i = 0; i < workspace->invocation->options.count; i++) {
        const struct option_use *option = &workspace->invocation->options.items[i];
        if (!is(option, "--set") && !is(option, "--plugin") && !is(option, "--clock")) continue;
        add_word(&line, option->name);
        add_word(&line, option->value);
    }
    if (scenario->trainers_from_ranks)
        text_add(&line, " --set cluster.trainers=%u", scenario->job.cluster.trainers);
    text_add(&line, "%s --seed %" PRIu64, options ? options : "", scenario->seed);
    workspace_add_script(workspace, &line);
    return text_take(&line);
}
