#include "tools/psim/help/topics.h"

#include <string.h>

static void list_commands(struct page *page)
{
    static const char *const columns[] = {"Command", "What it does", NULL};
    page_prose(page, "psim finds out why parameter-server training hangs, slows down or drifts.\n\n"
                     "  usage: [mpirun -np N] psim COMMAND [OPTIONS]");
    page_table(page, columns);
    for (const struct command *const *command = COMMANDS; *command; command++)
        PAGE_ROW(page, (*command)->name, (*command)->summary);
}

void describe_overview(struct page *page)
{
    list_commands(page);
    page_prose(page, "To start, write a scenario and run it:\n"
                     "  psim init\n"
                     "  psim scenario.ini\n"
                     "`psim help COMMAND` lists a command's options, and `psim help scenario` "
                     "every key of a scenario.\n\n"
                     "Exit status: 0 passed; 1 a check failed; 2 bad input; 3 the environment "
                     "failed.");
}

static bool has_flag(const struct flag *flags, const char *name)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++)
        if (strcmp(flag->name, name) == 0) return true;
    return false;
}

static void add_flags(struct page *page, const struct flag *flags, const struct flag *listed)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        if (has_flag(listed, flag->name)) continue;
        char *usage = text_format("%s %s", flag->name, flag->value ? flag->value : "");
        PAGE_ROW(page, text_trim(usage), flag->meaning);
        free(usage);
    }
}

void describe_command(struct page *page, const struct command *command)
{
    static const char *const columns[] = {"Option", "Meaning", NULL};
    const bool has_flags = command->flags || command->reads_scenarios;
    const char *operands = command->operands ? command->operands : "";
    char *usage =
        text_format("%spsim %s%s%s%s", page->format == PAGE_TEXT ? "usage: " : "  ", command->name,
                    has_flags ? " [OPTIONS]" : "", *operands ? " " : "", operands);
    page_prose(page, usage);
    free(usage);
    page_prose(page, command->summary);
    if (command->details) page_prose(page, command->details);
    if (has_flags) page_table(page, columns);
    add_flags(page, command->flags, NULL);
    if (command->reads_scenarios) add_flags(page, SCENARIO_FLAGS, command->flags);
    if (command->runs_scripts) add_flags(page, SCRIPT_FLAGS, command->flags);
}

void describe_all_commands(struct page *page)
{
    static const char *const columns[] = {"Status", "Meaning", NULL};
    list_commands(page);
    page_prose(page, "Every command works alone and under `mpirun`, and prints once. Each takes "
                     "`--help`, and `psim --version` prints the version. An option's value "
                     "follows a space or `=`, and `--` ends the options. An output path that is "
                     "also an input is refused, and so is one that holds another kind of file.");
    page_heading(page, 1, "Exit status");
    page_table(page, columns);
    PAGE_ROW(page, "0", "Passed.");
    PAGE_ROW(page, "1",
             "An expectation or an invariant failed. For `diff`, the records differ; for "
             "`explore`, a failure was found.");
    PAGE_ROW(page, "2", "The command line, a scenario or its data is wrong.");
    PAGE_ROW(page, "3", "The environment failed: disk, memory or MPI.");
    page_prose(page, "`launch` returns the status of the processes that it started.");
    page_heading(page, 1, "Commands");
    for (const struct command *const *command = COMMANDS; *command; command++) {
        char *title = text_format("psim %s", (*command)->name);
        page_heading(page, 2, title);
        describe_command(page, *command);
        free(title);
    }
}
