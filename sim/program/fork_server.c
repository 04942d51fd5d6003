#include "sim/program/fork_server.h"

#include "src/base/fatal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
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

/* As in server.py. */
#define STACK_SIGNAL (SIGRTMIN + 5)
enum { DESCRIPTORS_MAX = 3 };

enum { STACK_PATIENCE_MS = 1000 };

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
    /* A large tensor is copied for another process, so its copy had better bypass the cache. */
    if (!getenv("GLIBC_TUNABLES"))
        VECTOR_PUSH(variables, "GLIBC_TUNABLES=glibc.cpu.x86_non_temporal_threshold=0x100000");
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
    if (shared >= 0) shared = fcntl(shared, F_DUPFD, FIRST_FREE_DESCRIPTOR);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    dup2(control, CONTROL_DESCRIPTOR);
    dup2(sources, SOURCES_DESCRIPTOR);
    if (shared >= 0) dup2(shared, SHARED_DESCRIPTOR);
    closefrom(SHARED_DESCRIPTOR + (shared >= 0));
    execvpe(arguments[0], arguments, environment);
    _exit(128 + errno);
}

void fork_server_launch(struct fork_server *server, const char *guest, char *const *command,
                        int shared)
{
    int ends[2];
    const int sources = memfd_create("psim_adapter", MFD_CLOEXEC);
    const size_t size = strlen(server->adapter);
    if (sources < 0 || pwrite(sources, server->adapter, size, 0) != (ssize_t)size ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        fail_with_errno("cannot start Python");
    VECTOR(char *) arguments = {0};
    const char *const first[] = {server->python, "-u", "-c", BOOTSTRAP, guest, NULL};
    for (const char *const *word = first; *word; word++) VECTOR_PUSH(arguments, (char *)*word);
    for (char *const *word = command; *word; word++) VECTOR_PUSH(arguments, *word);
    VECTOR_PUSH(arguments, NULL);
    char **environment = make_environment();
    server->pid = fork();
    if (server->pid == 0) become_server(arguments.items, environment, ends[1], sources, shared);
    if (server->pid < 0) fail_with_errno("cannot start Python");
    free(environment);
    free(arguments.items);
    close(sources);
    close(ends[1]);
    server->control = ends[0];
}

static int reap(struct fork_server *server)
{
    int status = 0;
    close(server->control);
    while (waitpid(server->pid, &status, 0) < 0 && errno == EINTR) {
    }
    server->pid = 0;
    return status;
}

static void report_refusal(const struct fork_server *server, const json_t *hello, const char *file,
                           struct problems *problems)
{
    char *traceback = text_copy(frame_text(hello, "traceback"));
    if (*traceback)
        problems_error(problems, (struct place){file, 0},
                       "cannot be loaded by %s (--python names the interpreter):\n%s",
                       server->python, text_trim(traceback));
    else
        problems_environment(problems, (struct place){server->python, 0}, "%s",
                             frame_text(hello, "error"));
    free(traceback);
}

json_t *fork_server_greet(struct fork_server *server, const char *file, struct problems *problems)
{
    json_t *hello = frame_read(server->control, &(uint64_t){0});
    if (hello && !json_object_get(hello, "error")) return hello;
    const int status = reap(server);
    const struct place place = {server->python, 0};
    if (hello) {
        report_refusal(server, hello, file, problems);
    } else if (WIFEXITED(status) && WEXITSTATUS(status) > 128) {
        errno = WEXITSTATUS(status) - 128;
        problems_errno(problems, place, "cannot be run (--python names the interpreter)");
    } else {
        problems_environment(problems, place,
                             "ended before it had loaded %s; is it Python 3.10 or later?", file);
    }
    json_decref(hello);
    return NULL;
}

void fork_server_interrupt(struct fork_server *server)
{
    kill(server->pid, STACK_SIGNAL);
    poll(&(struct pollfd){server->control, POLLIN, 0}, 1, STACK_PATIENCE_MS);
    killpg(server->pid, SIGKILL);
    reap(server);
}

void fork_server_stop(struct fork_server *server)
{
    if (server->pid) reap(server);
}

bool python_file_check(const char *path, const char *what, struct problems *problems)
{
    struct stat status;
    const struct place place = {path, 0};
    char *failure = text_format("cannot read the %s", what);
    const size_t errors = problems->error_count;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        problems_errno(problems, place, failure);
    else if (!S_ISREG(status.st_mode))
        problems_error(problems, place, "is not an ordinary file, so it is no %s", what);
    free(failure);
    return problems->error_count == errors;
}

char *exit_status_describe(int status)
{
    return status >= 0 ? text_format("an exit with status %d", status)
                       : text_format("signal %d (%s)", -status, strsignal(-status));
}

static json_t *read_answer(const struct fork_server *server)
{
    json_t *answer = frame_read(server->control, &(uint64_t){0});
    if (!answer) fatal_environment("the Python process that starts the others has died");
    return answer;
}

static json_t *ask(const struct fork_server *server, json_t *request)
{
    frame_write(server->control, request, 0);
    return read_answer(server);
}

static void pass_descriptors(int socket, const int *descriptors, size_t count)
{
    ASSERT(count <= DESCRIPTORS_MAX);
    const size_t size = count * sizeof(int);
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(DESCRIPTORS_MAX * sizeof(int))];
    } control = {.bytes = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), descriptors, size);
    const struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = CMSG_SPACE(size)};
    while (sendmsg(socket, &message, MSG_NOSIGNAL) < 0 && errno == EINTR) {
    }
}

pid_t fork_server_spawn(const struct fork_server *server, json_t *setup, const int *descriptors,
                        size_t count)
{
    json_put(setup, "do", json_string("fork"));
    frame_write(server->control, setup, 0);
    pass_descriptors(server->control, descriptors, count);
    json_t *answer = read_answer(server);
    const pid_t pid = (pid_t)frame_count(answer, "pid");
    json_decref(answer);
    return pid;
}

json_t *fork_server_stack(const struct fork_server *server, struct rank_process process)
{
    json_t *answer = ask(server, json_pack("{ss si}", "do", "stack", "pid", process.pid));
    json_t *stack = json_incref(json_object_get(answer, "stack"));
    json_decref(answer);
    return stack;
}

int fork_server_end(const struct fork_server *server, struct rank_process *process,
                    bool wants_status)
{
    if (!process->pid) return 0;
    json_t *answer = ask(server, json_pack("{ss si sb}", "do", "end", "pid", process->pid,
                                           "wants_status", wants_status));
    const int status = (int)frame_count(answer, "status");
    json_decref(answer);
    close(process->socket);
    *process = (struct rank_process){0};
    return status;
}

void fork_server_clear(const struct fork_server *server)
{
    json_decref(ask(server, json_pack("{ss}", "do", "clear")));
}
