/* On the line, the launcher sends signal numbers, and the subreaper sends the program's process id
 * (or minus errno) and later its wait status. */
#include "tools/psim/launch/subreaper.h"

#include "src/base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE_FD = 3, STATUS_CANNOT_RUN = 126, KILL_AGAIN_MS = 20 };

static void send_number(int line, int number)
{
    send(line, &number, sizeof number, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static bool receive_number(int line, int *number)
{
    ssize_t size = 0;
    do size = recv(line, number, sizeof *number, 0);
    while (size < 0 && (errno == EINTR || errno == ECONNRESET));
    return size == sizeof *number;
}

/* ---- In the subreaper ---- */

struct family {
    VECTOR(pid_t) pids;
};

static void add_children(struct family *family, pid_t parent)
{
    char path[300];
    snprintf(path, sizeof path, "/proc/%d/task", parent);
    DIR *threads = opendir(path);
    if (!threads) return;
    char *word = NULL;
    size_t capacity = 0;
    for (const struct dirent *thread; (thread = readdir(threads));) {
        snprintf(path, sizeof path, "/proc/%d/task/%s/children", parent, thread->d_name);
        FILE *children = fopen(path, "r");
        while (children && getdelim(&word, &capacity, ' ', children) > 0)
            VECTOR_PUSH(family->pids, (pid_t)strtol(word, NULL, 10));
        if (children) fclose(children);
    }
    free(word);
    closedir(threads);
}

/* One signal reaches a group even while it forks; those who have left the group get their own.
 * `group` is 0 once its leader is reaped, as the number may then be reused. */
static void signal_family(pid_t group, int signal)
{
    struct family family = {0};
    add_children(&family, getpid());
    for (size_t i = 0; i < family.pids.count; i++) add_children(&family, family.pids.items[i]);
    if (group > 0) kill(-group, signal);
    for (size_t i = 0; i < family.pids.count; i++)
        if (family.pids.items[i] > 0 && getpgid(family.pids.items[i]) != group)
            kill(family.pids.items[i], signal);
    free(family.pids.items);
}

/* Ends the subreaper once it has nobody left to keep. */
static void reap(pid_t *program)
{
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid != *program) continue;
        send_number(LINE_FD, status);
        *program = 0;
    }
    if (pid < 0) _exit(0);
}

/* A second SIGTERM could cut short what the program does about the first. */
static void terminate_once(pid_t program, bool was_terminated)
{
    if (!was_terminated) signal_family(program, SIGTERM);
    signal_family(program, SIGCONT);
}

static _Noreturn void keep(pid_t program, int deaths, int64_t grace_ns)
{
    int64_t kill_ns = NEVER;
    for (bool was_terminated = false;;) {
        const bool is_ending = kill_ns != NEVER;
        struct pollfd fds[] = {{deaths, POLLIN}, {is_ending ? -1 : LINE_FD, POLLIN}};
        poll(fds, COUNT_OF(fds), is_ending ? KILL_AGAIN_MS : -1);
        struct signalfd_siginfo death;
        while (read(deaths, &death, sizeof death) > 0) continue;
        int signal = 0;
        if (fds[1].revents && !receive_number(LINE_FD, &signal)) {
            kill_ns = time_add(monotonic_ns(), MIN(grace_ns, TIME_MAX));
            if (grace_ns > 0) terminate_once(program, was_terminated);
        }
        was_terminated |= signal == SIGTERM;
        if (signal == SIGKILL) kill_ns = 0;
        if (monotonic_ns() >= kill_ns) signal = SIGKILL;
        if (signal > 0) signal_family(program, signal);
        reap(&program);
    }
}

static _Noreturn void become_program(char **words, char **environment, pid_t subreaper)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != subreaper) _exit(STATUS_CANNOT_RUN);
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(words[0], words, environment);
    dprintf(STDERR_FILENO, "psim: cannot run %s: %s\n", words[0], strerror(errno));
    _exit(STATUS_CANNOT_RUN);
}

/* All signals are blocked, and stay so. Its own session and name keep it out of the way of what is
 * aimed at the launcher. */
static _Noreturn void become_subreaper(char **words, char **environment, int line, int log,
                                       int64_t grace_ns)
{
    setsid();
    prctl(PR_SET_NAME, "subreaper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    line = fcntl(line, F_DUPFD, LINE_FD);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    dup2(line, LINE_FD);
    closefrom(LINE_FD + 1);
    fcntl(LINE_FD, F_SETFD, FD_CLOEXEC);
    close(STDIN_FILENO);
    open("/dev/null", O_RDONLY);

    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    const int deaths = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
    const pid_t subreaper = getpid();
    const pid_t program = deaths < 0 ? -1 : fork();
    if (program == 0) become_program(words, environment, subreaper);
    send_number(LINE_FD, program > 0 ? program : -errno);
    if (program < 0) _exit(0);
    setpgid(program, program);
    keep(program, deaths, grace_ns);
}

/* ---- In the launcher ---- */

static void on_word(evutil_socket_t line, short what, void *context)
{
    (void)what;
    struct subreaper *subreaper = context;
    int status = 0;
    subreaper->is_gone = !receive_number(line, &status);
    if (subreaper->is_gone) event_del(subreaper->listener);
    /* A subreaper that is killed takes its program with it. */
    if (!subreaper->has_exited)
        subreaper->wait_status = subreaper->is_gone ? W_EXITCODE(0, SIGKILL) : status;
    subreaper->has_exited = true;
}

struct subreaper *subreaper_start(struct event_loop *loop, char **words, char **environment,
                                  int log, int64_t grace_ns)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return NULL;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t pid = fork();
    if (pid == 0) setrlimit(RLIMIT_NOFILE, &loop->file_limit);
    if (pid == 0) become_subreaper(words, environment, ends[1], log, grace_ns);
    int program = pid < 0 ? -errno : -ECHILD;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (pid < 0 || !receive_number(ends[0], &program) || program < 0) {
        close(ends[0]);
        if (pid > 0) waitpid(pid, NULL, 0);
        errno = -program;
        return NULL;
    }
    struct subreaper *subreaper = NEW(struct subreaper);
    *subreaper = (struct subreaper){.program = program, .pid = pid, .line = ends[0]};
    subreaper->listener =
        event_new(loop->base, subreaper->line, EV_READ | EV_PERSIST, on_word, subreaper);
    event_add(subreaper->listener, NULL);
    return subreaper;
}

void subreaper_signal(struct subreaper *subreaper, int signal)
{
    if (subreaper && !subreaper->is_gone) send_number(subreaper->line, signal);
}

void subreaper_destroy(struct subreaper *subreaper)
{
    if (!subreaper) return;
    subreaper_signal(subreaper, SIGKILL);
    event_free(subreaper->listener);
    close(subreaper->line);
    while (waitpid(subreaper->pid, NULL, 0) < 0 && errno == EINTR) continue;
    free(subreaper);
}
