#include "tools/psim/cli/command.h"

extern const struct command run_command;
extern const struct command why_command;
extern const struct command check_command;
extern const struct command test_command;
extern const struct command sweep_command;
extern const struct command explore_command;
extern const struct command timeout_command;
extern const struct command diagnose_command;
extern const struct command diff_command;
extern const struct command report_command;
extern const struct command launch_command;
extern const struct command calibrate_command;
extern const struct command init_command;
extern const struct command help_command;

/* In the order that help lists them. */
const struct command *const COMMANDS[] = {
    &run_command,     &why_command,       &check_command,    &test_command, &sweep_command,
    &explore_command, &timeout_command,   &diagnose_command, &diff_command, &report_command,
    &launch_command,  &calibrate_command, &init_command,     &help_command, NULL};
