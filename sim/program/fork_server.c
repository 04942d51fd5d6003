#include "sim/program/fork_server.h"

#include "src/base/fatal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The server finds its socket, its sources and the shared memory at these. */
enum {
    CONTROL_DESCRIPTOR = 3,
    SOURCES_DESCRIPTOR = 4,
    SHARED_DESCRIPTOR = 5,
    FIRST_FREE_DESCRIPTOR = 10
};

static const char BOOTSTRAP[] =
    "import os; SOURCES = os.fdopen(4).read(); exec(SOURCES.split('\\f')[1].partition('\\n')[2])";

static _Noreturn void fail_with_errno(const char *what)
{
    fatal_environment(text_format("%s: %s", what, strerror(errno)));
}

/* Frameworks would take psim's own launcher for the job's, and threads would make sums vary. */
static char **make_environment(void)
{
    static const char *const dropped[] = {"OMPI_", "PMIX_", "PMI_", "SLURM_"};
    static const char *const added[] = {"OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1",
                                        "OPENBLAS_NUM_THREADS=1", "PYTHONHASHSEED=0",
                                        "CUDA_VISIBLE_DEVICES="};
    VECTOR(char *) variables = {0};
    for (char **variable = environ; *variable; variable++) {
        bool is_kept = true;
        for (size_t i = 0; i < COUNT_OF(dropped); i++)
            is_kept &= strncmp(*variable, dropped[i], strlen(dropped[i])) != 0;
        for (size_t i = 0; i < COUNT_OF(added); i++)
            is_kept &= strncmp(*variable, added[i], strcspn(added[i], "=") + 1) != 0;
        if (is_kept) VECTOR_PUSH(variables, *variable);
    }
    for (size_t i = 0; i < COUNT_OF(added); i++) VECTOR_PUSH(variables, (char *)added[i]);
    VECTOR_PUSH(variables, NULL);
    return variables.items;
}

/* In the child. If Python cannot be run, it exits with the errno. */
static _Noreturn void become_server(char **arguments, char **environment, int control, int sources,
                                    int shared)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    control = fcntl(control, F_DUPFD, FIRST_FREE_DESCRIPTOR);
    sources = fcntl(sources, F_DUPFD, FIRST_FREE_DESCRIPTOR);
    shared = fcntl(shared, F_DUPFD, FIRST_FREE_DESCRIPTOR);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    dup2(control, CONTROL_DESCRIPTOR);
    dup2(sources, SOURCES_DESCRIPTOR);
    dup2(shared, SHARED_DESCRIPTOR);
    closefrom(SHARED_DESCRIPTOR + 1);
    execvpe(arguments[0], arguments, environment);
    _exit(128 + errno);
}

static void launch(struct script *script)
{
    int ends[2];
    const int sources = memfd_create("psim_adapter", MFD_CLOEXEC);
    const size_t size = strlen(script->adapter);
    if (sources < 0 || pwrite(sources, script->adapter, size, 0) != (ssize_t)size ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        fail_with_errno("cannot start Python");
    const int shared = memfd_create("psim_tensors", MFD_CLOEXEC);
    if (shared < 0 || ftruncate(shared, SHARED_BYTES) != 0 ||
        (script->shared =
             mmap(NULL, SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, shared, 0)) == MAP_FAILED)
        fail_with_errno("cannot share memory with Python");
    VECTOR(char *) arguments = {0};
    const char *const first[] = {script->python, "-u", "-c", BOOTSTRAP, NULL};
    for (const char *const *word = first; *word; word++) VECTOR_PUSH(arguments, (char *)*word);
    for (char *const *word = script->command; *word; word++) VECTOR_PUSH(arguments, *word);
    VECTOR_PUSH(arguments, NULL);
    char **environment = make_environment();
    script->server = fork();
    if (script->server == 0) become_server(arguments.items, environment, ends[1], sources, shared);
    if (script->server < 0) fail_with_errno("cannot start Python");
    free(environment);
    free(arguments.items);
    close(sources);
    close(shared);
    close(ends[1]);
    script->control = ends[0];
}

static int reap(struct script *script)
{
    int status = 0;
    close(script->control);
    munmap(script->shared, SHARED_BYTES);
    while (waitpid(script->server, &status, 0) < 0 && errno == EINTR) {
    }
    script->server = 0;
    return status;
}

static bool check_files(const struct script *script, struct problems *problems)
{
    struct stat status;
    const struct place place = {script->command[0], 0};
    if (stat(place.file, &status) != 0 || access(place.file, R_OK) != 0)
        problems_errno(problems, place, "cannot read the script");
    else if (!S_ISREG(status.st_mode))
        problems_error(problems, place, "is not an ordinary file, so it is no script");
    else if ((mkdir(script->log_dir, 0777) != 0 && errno != EEXIST) ||
             (stat(script->log_dir, &status) == 0 && !S_ISDIR(status.st_mode) &&
              (errno = ENOTDIR)) ||
             access(script->log_dir, W_OK) != 0)
        problems_errno(problems, (struct place){script->log_dir, 0},
                       "cannot hold the ranks' output (see --log_dir)");
    else
        return true;
    return false;
}

bool fork_server_start(struct script *script, struct problems *problems)
{
    if (script->server) return true;
    if (!check_files(script, problems)) return false;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) /* Each rank takes one. */
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    launch(script);
    json_t *hello = frame_read(script->control, &(uint64_t){0});
    const struct place place = {script->python, 0};
    if (hello && !*frame_text(hello, "error")) {
        json_decref(hello);
        return true;
    }
    const int status = reap(script);
    if (hello) {
        problems_environment(problems, place, "%s", frame_text(hello, "error"));
    } else if (WIFEXITED(status) && WEXITSTATUS(status) > 128) {
        errno = WEXITSTATUS(status) - 128;
        problems_errno(problems, place, "cannot be run (--python names the interpreter)");
    } else {
        problems_environment(problems, place,
                             "ended before it had loaded PyTorch; is it Python 3.10 or later?");
    }
    json_decref(hello);
    return false;
}

void fork_server_stop(struct script *script)
{
    if (script->server) reap(script);
}

char *script_log_path(const struct script *script, uint32_t node)
{
    return text_format("%s/trainer.%u.log", script->log_dir, node);
}

static json_t *read_answer(const struct script *script)
{
    json_t *answer = frame_read(script->control, &(uint64_t){0});
    if (!answer) fatal_environment("the Python process that starts the script's ranks has died");
    return answer;
}

static json_t *ask(const struct script *script, json_t *request)
{
    frame_write(script->control, request, 0);
    return read_answer(script);
}

static void pass_descriptors(int socket, const int descriptors[2])
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(2 * sizeof(int))];
    } control = {.bytes = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(2 * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), descriptors, 2 * sizeof(int));
    const struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = sizeof control};
    while (sendmsg(socket, &message, MSG_NOSIGNAL) < 0 && errno == EINTR) {
    }
}

struct rank_process fork_server_spawn(const struct script *script, json_t *setup,
                                      const char *log_path)
{
    int ends[2];
    const int log = open(log_path ? log_path : "/dev/null",
                         O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
    if (log < 0) fail_with_errno(log_path);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        fail_with_errno("cannot start another rank");
    json_put(setup, "do", json_string("fork"));
    frame_write(script->control, setup, 0);
    pass_descriptors(script->control, (int[]){ends[1], log});
    close(ends[1]);
    close(log);
    json_t *answer = read_answer(script);
    const struct rank_process process = {(pid_t)frame_count(answer, "pid"), ends[0]};
    json_decref(answer);
    return process;
}

json_t *fork_server_stack(const struct script *script, struct rank_process process)
{
    json_t *answer = ask(script, json_pack("{ss si}", "do", "stack", "pid", process.pid));
    json_t *stack = json_incref(json_object_get(answer, "stack"));
    json_decref(answer);
    return stack;
}

int fork_server_end(const struct script *script, struct rank_process *process, bool wants_status)
{
    if (!process->pid) return 0;
    json_t *answer = ask(script, json_pack("{ss si sb}", "do", "end", "pid", process->pid,
                                           "wants_status", wants_status));
    const int status = (int)frame_count(answer, "status");
    json_decref(answer);
    close(process->socket);
    *process = (struct rank_process){0};
    return status;
}

void fork_server_clear(const struct script *script)
{
    json_decref(ask(script, json_pack("{ss}", "do", "clear")));
}
