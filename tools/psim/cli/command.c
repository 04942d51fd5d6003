#include "tools/psim/cli/command.h"

#include <string.h>

const struct flag SCENARIO_FLAGS[] = {
    {"--set", "SECTION.KEY=VALUE", "override a key; repeatable; --set 'fault NAME.at=step 9'"},
    {"--seed", "N", "the same as --set run.seed=N"},
    {"--plugin", "FILE.so", "load barriers and models from a shared object; repeatable"},
    {0},
};

void invocation_parse(struct invocation *invocation, const struct command *command, char **words,
                      struct problems *problems)
{
    invocation->words = words;
    if (command->reads_own_words) return;
    const struct option_syntax syntax = {
        command->name, {command->flags, command->reads_scenarios ? SCENARIO_FLAGS : NULL}};
    char **rest =
        options_parse(&syntax, words, &invocation->options, &invocation->operands, problems);
    while (*rest) VECTOR_PUSH(invocation->operands, *rest++);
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
