#include "sim/program/script.h"

#include "src/base/fatal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static bool make_log_dir(const char *path, struct problems *problems)
{
    struct stat status;
    if ((mkdir(path, 0777) != 0 && errno != EEXIST) ||
        (stat(path, &status) == 0 && !S_ISDIR(status.st_mode) && (errno = ENOTDIR)) ||
        access(path, W_OK) != 0) {
        problems_errno(problems, (struct place){path, 0},
                       "cannot hold the ranks' output (see --log_dir)");
        return false;
    }
    return true;
}

bool script_start(struct script *script, struct problems *problems)
{
    if (script->server.pid) return true;
    if (!python_file_check(script->command[0], "script", problems) ||
        !make_log_dir(script->log_dir, problems))
        return false;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) /* Each rank takes one. */
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (!script->memory) script->memory = tensor_memory_create();
    fork_server_launch(&script->server, "script", script->command,
                       tensor_memory_descriptor(script->memory));
    json_decref(fork_server_greet(&script->server, "PyTorch", problems));
    return script->server.pid != 0;
}

void script_stop(struct script *script)
{
    fork_server_stop(&script->server);
    tensor_memory_destroy(script->memory);
}

struct rank_process script_spawn(const struct script *script, uint32_t node, json_t *setup,
                                 bool keeps_log)
{
    char *path = keeps_log ? text_format("%s/trainer.%u.log", script->log_dir, node)
                           : text_copy("/dev/null");
    const int log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
    if (log < 0) fatal_environment(text_format("%s: %s", path, strerror(errno)));
    free(path);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        fatal_environment(text_format("cannot start another rank: %s", strerror(errno)));
    const pid_t pid = fork_server_spawn(&script->server, setup, (int[]){log, ends[1]}, 2);
    close(log);
    close(ends[1]);
    return (struct rank_process){pid, ends[0]};
}
