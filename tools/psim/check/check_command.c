#include "tools/psim/cli/discovery.h"
#include "tools/psim/cli/workspace.h"

#include <stdio.h>

static enum exit_status check_one(struct workspace *workspace, const struct test_case *file)
{
    struct problems problems = {0};
    struct document *document = NULL;
    if (file->obstacle)
        problems_error(&problems, (struct place){file->path, 0}, "%s", file->obstacle);
    else
        document = workspace_read(workspace, file->path, &problems);
    struct prepared prepared = workspace_prepare(workspace, document, &problems);
    prepared_free(&prepared);
    document_destroy(document);
    const enum exit_status status = ranks_report(RANKS_ALONE, &problems);
    printf("%-8s %s\n", status == EXIT_PASSED ? "valid" : "REFUSED", file->path);
    fflush(stdout);
    return status;
}

static int check(const struct invocation *invocation)
{
    struct problems problems = {0};
    struct workspace workspace = workspace_open(invocation, &problems);
    workspace.ranks_for_trainers = invocation->ranks.count;
    enum exit_status status = ranks_report(invocation->ranks, &problems);
    struct test_cases files = {0};
    for (size_t i = 0;
         i < invocation->operands.count && status == EXIT_PASSED && invocation->ranks.rank == 0;
         i++)
        test_cases_add(&files, invocation->operands.items[i]);
    for (size_t i = 0; i < files.list.count; i++) {
        const enum exit_status own = check_one(&workspace, &files.list.items[i]);
        status = MAX(status, own);
    }
    test_cases_free(&files);
    workspace_close(&workspace);
    return (int)status;
}

const struct command check_command = {
    .name = "check",
    .operands = "SCENARIO...",
    .summary = "Read scenarios and the files that they name, and run nothing.",
    .details = "It gives the errors and warnings that `run` would give before it starts. A folder "
               "stands for every *.ini below it. The exit status is 2 if any is refused.",
    .reads_scenarios = true,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = check,
};
