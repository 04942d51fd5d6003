#include "sim/scenario/keys.h"
#include "tools/psim/command.h"

#include <string.h>

static void print_overview(void)
{
    puts("psim finds out why parameter-server training hangs, slows down or drifts.\n\n"
         "usage: [mpirun -np N] psim COMMAND [OPTIONS]\n");
    for (const struct command *const *command = COMMANDS; *command; command++)
        printf("  %-10s %s\n", (*command)->name, (*command)->summary);
    puts("\n`psim help COMMAND` lists a command's options, and `psim help scenario` every key.\n"
         "Exit status: 0 passed; 1 a check failed; 2 bad input; 3 the environment failed.");
}

static void print_keys(void)
{
    for (const struct section_kind *section = SECTION_KINDS; section->type; section++) {
        printf("[%s%s%s]  %s\n", section->type, section->name ? " " : "",
               section->name ? section->name : "", section->meaning);
        for (const struct key *key = KEYS; key->name; key++) {
            if (strcmp(key->section, section->type) != 0) continue;
            char *type = key_describe_type(key);
            printf("  %s = %s; default %s\n      %s\n", key->name, type, key->fallback,
                   key->meaning);
            free(type);
        }
        puts("");
    }
}

static int help(const struct invocation *invocation)
{
    if (invocation->ranks.rank > 0) return EXIT_PASSED;
    if (invocation->operands.count == 0) {
        print_overview();
        return EXIT_PASSED;
    }
    const char *topic = invocation->operands.items[0];
    if (strcmp(topic, "scenario") == 0) {
        print_keys();
        return EXIT_PASSED;
    }
    for (const struct command *const *command = COMMANDS; *command; command++) {
        if (strcmp((*command)->name, topic) != 0) continue;
        command_print_help(*command);
        return EXIT_PASSED;
    }
    fprintf(stderr, "psim: there is no help on '%s'; try a command, or `scenario`\n", topic);
    return EXIT_BAD_INPUT;
}

const struct command help_command = {
    .name = "help",
    .operands = "[TOPIC]",
    .summary = "Explain a command, or with `scenario`, every key.",
    .most_operands = 1,
    .run = help,
};
