#include "tools/psim/command.h"

/* One a line, in the order that help lists them. */
#define FOR_EACH_COMMAND(X) \
    X(run)                  \
    X(help)

#define DECLARE(name) extern const struct command name##_command;
#define LIST(name) &name##_command,

FOR_EACH_COMMAND(DECLARE)

const struct command *const COMMANDS[] = {FOR_EACH_COMMAND(LIST) NULL};
