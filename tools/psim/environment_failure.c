/* Ranks tend to run out of memory together, and by then they cannot talk. This takes the place of
 * the runtime's fatal_environment, so that one rank of a host speaks for all. It allocates nothing.
 */
#include "sim/text/problems.h"
#include "src/base/fatal.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SECONDS_TO_HEAR_IT_OUT = 2 };

/* The launcher keeps a folder for the job on each host, and removes it afterwards. */
static bool is_first_to_fail(void)
{
    const char *folder = getenv("PMIX_SERVER_TMPDIR");
    const char *job = getenv("PMIX_NAMESPACE");
    if (!folder || !job) return true;
    char mark[PATH_MAX];
    snprintf(mark, sizeof mark, "%s/psim-%s-failed", folder, job);
    return mkdir(mark, S_IRWXU) == 0 || errno != EEXIST;
}

void fatal_environment(const char *cause)
{
    const char *rank = getenv("PMIX_RANK");
    if (!is_first_to_fail())
        sleep(SECONDS_TO_HEAR_IT_OUT); /* The first exit makes the launcher kill the rest. */
    else if (rank)
        fprintf(stderr, "psim: on rank %s: %s\n", rank, cause);
    else
        fprintf(stderr, "psim: %s\n", cause);
    _Exit(EXIT_ENVIRONMENT);
}
