#include "tools/psim/cli/command.h"

#include <string.h>

const struct flag SCENARIO_FLAGS[] = {
    {"--set", "SECTION.KEY=VALUE", "override a key; repeatable; --set 'fault NAME.at=step 9'"},
    {"--seed", "N", "the same as --set run.seed=N"},
    {"--plugin", "FILE", "load barriers and models from FILE.py or FILE.so; repeatable"},
    {"--python", "PROGRAM", "the interpreter for a Python plugin or a script (python3)"},
    {0},
};

const struct flag SCRIPT_FLAGS[] = {
    {"--log_dir", "FOLDER", "where each rank of a script writes its output (log)"},
    {0},
};

bool is_python_file(const char *word)
{
    const char *dot = word ? strrchr(word, '.') : NULL;
    return dot && strcmp(dot, ".py") == 0;
}

static void take_script(struct invocation *invocation, char **rest, struct problems *problems)
{
    const char *first = invocation->operands.count > 0 ? invocation->operands.items[0] : NULL;
    if (is_python_file(first))
        problems_error(problems, (struct place){first, 0},
                       "a script goes last, after `--`, as in `psim -- %s`", first);
    else if (*rest && is_python_file(rest[1]) && !is_python_file(*rest))
        problems_error(problems, (struct place){*rest, 0},
                       "psim starts the script itself, as in `psim --python PROGRAM -- %s`",
                       rest[1]);
    if (!is_python_file(*rest)) return;
    invocation->script = rest;
    if (!first) VECTOR_PUSH(invocation->operands, *rest);
}

void invocation_parse(struct invocation *invocation, const struct command *command, char **words,
                      struct problems *problems)
{
    invocation->words = words;
    if (command->reads_own_words) return;
    const struct option_syntax syntax = {command->name,
                                         {command->flags,
                                          command->reads_scenarios ? SCENARIO_FLAGS : NULL,
                                          command->runs_scripts ? SCRIPT_FLAGS : NULL}};
    char **rest =
        options_parse(&syntax, words, &invocation->options, &invocation->operands, problems);
    if (command->runs_scripts) take_script(invocation, rest, problems);
    while (*rest && !invocation->script) VECTOR_PUSH(invocation->operands, *rest++);
    const size_t count = invocation->operands.count;
    if (problems->error_count == 0 &&
        (count < command->least_operands || count > command->most_operands))
        problems_error(problems, (struct place){0}, "too %s arguments; usage: psim %s %s",
                       count < command->least_operands ? "few" : "many", command->name,
                       command->operands);
}

void invocation_free(struct invocation *invocation)
{
    free(invocation->operands.items);
    free(invocation->options.items);
}

const char *invocation_option(const struct invocation *invocation, const char *name)
{
    for (size_t i = invocation->options.count; i-- > 0;)
        if (strcmp(invocation->options.items[i].name, name) == 0)
            return invocation->options.items[i].value;
    return NULL;
}
