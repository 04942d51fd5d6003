#include "sim/text/path.h"
#include "tools/psim/cli/command.h"
#include "tools/psim/cli/embedded.h"

#include <errno.h>
#include <string.h>

static void write_starter(const char *path, struct problems *problems)
{
    const struct place place = {path, 0};
    FILE *file = fopen(path, "wx");
    if (!file && errno == EEXIST) {
        problems_error(problems, place,
                       "exists already, and is left as it is; name another: psim init FILE.ini");
        return;
    }
    if (!file) {
        problems_errno(problems, place, "cannot create");
        return;
    }
    const bool is_written = fputs(STARTER_SCENARIO, file) >= 0;
    if (fclose(file) != 0 || !is_written) {
        problems_environment(problems, place, "cannot write: %s", strerror(errno));
        remove(path);
        return;
    }
    char *quoted = path_shell_quote(path);
    printf("wrote %s; to run it: psim run %s\n", path, quoted);
    free(quoted);
}

static int init(const struct invocation *invocation)
{
    const char *path = invocation->operands.count ? invocation->operands.items[0] : "scenario.ini";
    struct problems problems = {0};
    if (invocation->ranks.rank == 0 && strcmp(path, "-") == 0)
        fputs(STARTER_SCENARIO, stdout);
    else if (invocation->ranks.rank == 0)
        write_starter(path, &problems);
    return (int)ranks_report(invocation->ranks, &problems);
}

const struct command init_command = {
    .name = "init",
    .operands = "[FILE.ini]",
    .summary = "Write a commented scenario to start from.",
    .details = "The file is `scenario.ini` unless you name one, and `-` is standard output. A file "
               "that exists is never overwritten.",
    .most_operands = 1,
    .run = init,
};
