#include "tools/psim/command.h"

/* In the order that help lists them. */
#define FOR_EACH_COMMAND(X) \
    X(run)                  \
    X(test) X(sweep) X(explore) X(timeout) X(diff) X(report) X(launch) X(calibrate) X(init) X(help)

/* A command that is not linked in is left out. */
#define DECLARE(name) __attribute__((weak)) extern const struct command name##_command;
#define LIST(name) &name##_command,

FOR_EACH_COMMAND(DECLARE)

const struct command *COMMANDS[] = {FOR_EACH_COMMAND(LIST) NULL};

__attribute__((constructor)) static void close_gaps(void)
{
    size_t kept = 0;
    for (size_t i = 0; i < sizeof COMMANDS / sizeof *COMMANDS; i++)
        if (COMMANDS[i]) COMMANDS[kept++] = COMMANDS[i];
    COMMANDS[kept] = NULL;
}
