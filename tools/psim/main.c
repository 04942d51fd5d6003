#include "src/base/fatal.h"
#include "tools/psim/help/topics.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const struct command *find_command(const char *name, struct nearest *nearest)
{
    for (const struct command *const *command = COMMANDS; *command; command++) {
        if (strcmp((*command)->name, name) == 0) return *command;
        nearest_offer(nearest, (*command)->name);
    }
    return NULL;
}

static bool is_help_flag(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool asks_for_help(const struct command *command, char **words)
{
    /* After a command that reads its own words, a later --help may belong to another program. */
    for (size_t i = 0;
         words[i] && strcmp(words[i], "--") != 0 && (i == 0 || !command->reads_own_words); i++)
        if (is_help_flag(words[i])) return true;
    return false;
}

static int dispatch(struct ranks ranks, char **words)
{
    if (words[0] && strcmp(words[0], "--version") == 0) {
        if (ranks.rank == 0) puts("psim " PACKAGE_VERSION);
        return EXIT_PASSED;
    }
    struct problems problems = {0};
    const char *first = !words[0] || is_help_flag(words[0]) ? "help" : words[0];
    struct nearest nearest = {.wrong = first};
    const struct command *command = find_command(first, &nearest);
    const bool is_bare = !words[0];
    if (command && !is_bare) words++;
    if (!command && nearest.best && !strpbrk(first, "./-") && access(first, F_OK) != 0)
        problems_error(&problems, (struct place){0},
                       "'%s' is not a command or a file; did you mean '%s'?", first, nearest.best);
    if (!command) command = find_command("run", &nearest);
    if (asks_for_help(command, words)) {
        if (ranks.rank == 0) help_print_command(command);
        problems_free(&problems);
        return EXIT_PASSED;
    }
    struct invocation invocation = {.ranks = ranks};
    if (problems.error_count == 0) invocation_parse(&invocation, command, words, &problems);
    int status = (int)ranks_report(ranks, &problems);
    if (status == EXIT_PASSED) status = command->run(&invocation);
    invocation_free(&invocation);
    return is_bare ? EXIT_BAD_INPUT : status;
}

static void *json_memory(size_t size)
{
    return memory_resize(NULL, size, 1);
}

static volatile sig_atomic_t has_lost_reader;

static void on_failed_write(int number)
{
    if (number == SIGPIPE) has_lost_reader = true;
}

/* Makes such writes fail, instead of killing psim. Unlike SIG_IGN, no child inherits a handler. */
static void survive_failed_writes(void)
{
    const struct sigaction action = {.sa_handler = on_failed_write, .sa_flags = SA_RESTART};
    sigaction(SIGPIPE, &action, NULL);
    sigaction(SIGXFSZ, &action, NULL);
}

static bool flush_output(void)
{
    errno = 0;
    if (fflush(stdout) == 0 && !ferror(stdout)) return true;
    /* Whoever pipes psim into head(1) knows why the rest is missing. */
    if (!has_lost_reader)
        fprintf(stderr, "psim: cannot write to standard output%s%s\n", errno ? ": " : "",
                errno ? strerror(errno) : "");
    return false;
}

/* Otherwise the first file that psim opens would take the descriptor, and the text meant for it.
 * Writes to it still fail. */
static void occupy_closed_descriptors(void)
{
    int descriptor = 0;
    do descriptor = open("/dev/null", O_RDONLY);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0) close(descriptor);
}

int main(int argc, char **argv)
{
    (void)argc;
    occupy_closed_descriptors();
    memory_keep_large_blocks();
    json_set_alloc_funcs(json_memory, free);
    const struct ranks ranks = ranks_start();
    survive_failed_writes();
    int status = dispatch(ranks, argv + 1);
    if (!flush_output()) status = EXIT_ENVIRONMENT;
    ranks_idle(ranks);
    ranks_stop();
    /* mpirun kills the other ranks when one fails, even before rank 0 has had its say. */
    return ranks.rank == 0 ? status : EXIT_PASSED;
}
