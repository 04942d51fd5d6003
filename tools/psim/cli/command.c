#include "tools/psim/cli/command.h"

#include <string.h>

const struct flag SCENARIO_FLAGS[] = {
    {"--set", "SECTION.KEY=VALUE", "override a key; repeatable; --set 'fault NAME.at=step 9'"},
    {"--seed", "N", "the same as --set run.seed=N"},
    {"--plugin", "FILE.so", "load barriers and models from a shared object; repeatable"},
    {0},
};

static const struct flag *find_flag(const struct command *command, struct nearest *nearest)
{
    const struct flag *const lists[] = {command->flags,
                                        command->reads_scenarios ? SCENARIO_FLAGS : NULL};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct flag *flag = lists[i]; flag && flag->name; flag++) {
            if (strcmp(flag->name, nearest->wrong) == 0) return flag;
            nearest_offer(nearest, flag->name);
        }
    return NULL;
}

/* Returns how many words it has used. */
static size_t parse_option(struct invocation *invocation, const struct command *command,
                           char **words, struct problems *problems)
{
    const struct place nowhere = {0};
    const char *equals = strchr(words[0], '=');
    char *name = text_copy_part(words[0], strcspn(words[0], "="));
    struct nearest nearest = {.wrong = name};
    const struct flag *flag = find_flag(command, &nearest);
    size_t used = 1;
    if (!flag && nearest.best)
        problems_error(problems, nowhere, "%s has no option %s; did you mean %s?", command->name,
                       name, nearest.best);
    else if (!flag)
        problems_error(problems, nowhere, "%s has no option %s; see `psim help %s`", command->name,
                       name, command->name);
    else if (!flag->value && equals)
        problems_error(problems, nowhere, "%s takes no value", name);
    else if (!flag->value || equals)
        VECTOR_PUSH(invocation->options, (struct option_use){flag->name, equals ? equals + 1 : ""});
    else if (words[1])
        VECTOR_PUSH(invocation->options, (struct option_use){flag->name, words[used++]});
    else
        problems_error(problems, nowhere, "%s needs a value: %s %s", name, name, flag->value);
    free(name);
    return used;
}

void invocation_parse(struct invocation *invocation, const struct command *command, char **words,
                      struct problems *problems)
{
    invocation->words = words;
    if (command->reads_own_words) return;
    for (bool takes_options = true; *words;) {
        if (takes_options && strcmp(*words, "--") == 0)
            takes_options = false, words++;
        else if (takes_options && (*words)[0] == '-' && (*words)[1])
            words += parse_option(invocation, command, words, problems);
        else
            VECTOR_PUSH(invocation->operands, *words++);
    }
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
