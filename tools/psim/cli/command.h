/* command.h: psim's commands and their options. */
#pragma once

#include "sim/engine/ranks.h"
#include "tools/psim/cli/options.h"

struct invocation {
    struct ranks ranks;
    struct word_list operands;
    struct option_uses options;
    char **script; /* The script and its arguments, ending with NULL; or NULL. */
    char **words;  /* For a command that reads its own: all after its name, ending with NULL. */
};

struct command {
    const char *name;
    const char *operands;     /* As the usage line shows them. */
    const char *summary;      /* One line. */
    const char *details;      /* For its help; may be NULL. */
    const struct flag *flags; /* Ends with an entry of zeros; may be NULL. */
    bool reads_scenarios;     /* It also takes SCENARIO_FLAGS. */
    /* It also takes SCRIPT_FLAGS, and a script after "--". If that comes with no scenario, it
     * stands in as the operand, and workspace_read knows. */
    bool runs_scripts;
    bool reads_own_words;
    size_t least_operands;
    size_t most_operands;
    /* Runs on every rank. Rank 0 alone prints, and its result is the exit status. */
    int (*run)(const struct invocation *invocation);
};

/* Ends with NULL. */
extern const struct command *const COMMANDS[];
extern const struct flag SCENARIO_FLAGS[], SCRIPT_FLAGS[];

/* Reads `words` by the command's flags, as "--flag value" or "--flag=value". */
void invocation_parse(struct invocation *invocation, const struct command *command, char **words,
                      struct problems *problems);
void invocation_free(struct invocation *invocation);

/* Whether the word, which may be NULL, ends in .py. */
bool is_python_file(const char *word);

/* The last use's value, "" for a switch, or NULL if it was not given. */
const char *invocation_option(const struct invocation *invocation, const char *name);
