#include "tools/psim/launch/program.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* 0, or why the file cannot be used so. */
static int obstacle(const char *path, int use)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, use) != 0) return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

/* NULL if there is none. */
static char *find_executable(const char *name)
{
    if (strchr(name, '/')) return obstacle(name, X_OK) == 0 ? text_copy(name) : NULL;
    const char *search = getenv("PATH");
    struct strings folders = strings_split(search ? search : "/usr/local/bin:/usr/bin:/bin", ':');
    char *found = NULL;
    for (size_t i = 0; i < folders.count && !found; i++) {
        char *path = text_format("%s/%s", folders.items[i][0] ? folders.items[i] : ".", name);
        found = find_executable(path);
        free(path);
    }
    strings_free(&folders);
    return found;
}

static void report_missing(const char *name, struct problems *problems)
{
    const struct place place = {name, 0};
    if (strchr(name, '/'))
        problems_error(problems, place, "cannot be run: %s", strerror(obstacle(name, X_OK)));
    else if (access(name, F_OK) == 0)
        problems_error(problems, place, "is not on the PATH; did you mean ./%s?", name);
    else
        problems_error(problems, place, "is not on the PATH");
}

char *program_find_python(const char *python)
{
    char *executable = find_executable(python ? python : "python3");
    return executable || python ? executable : find_executable("python");
}

struct strings program_command(char **program, enum program_kind kind, const char *python,
                               struct problems *problems)
{
    const char *extension = strrchr(program[0], '.');
    const bool is_script = kind == PROGRAM_BY_NAME && extension && strcmp(extension, ".py") == 0;
    const bool is_python = is_script || kind == PROGRAM_MODULE;
    char *executable = is_python ? program_find_python(python) : find_executable(program[0]);
    if (!executable)
        report_missing(!is_python ? program[0] : python ? python : "python3", problems);
    if (is_script && obstacle(program[0], R_OK) != 0)
        problems_error(problems, (struct place){program[0], 0}, "cannot be read: %s",
                       strerror(obstacle(program[0], R_OK)));

    struct strings command = {0};
    VECTOR_PUSH(command, executable);
    /* Unbuffered, so that the log of a killed process is whole. */
    if (is_python) VECTOR_PUSH(command, text_copy("-u"));
    if (kind == PROGRAM_MODULE) VECTOR_PUSH(command, text_copy("-m"));
    for (char **word = program + !is_python; *word; word++) VECTOR_PUSH(command, text_copy(*word));
    return command;
}
