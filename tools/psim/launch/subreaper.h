/* subreaper.h: a program and all the processes that it starts, as one thing to signal. A subreaper
 * is a small process between the launcher and the program. It adopts the program's orphans, and
 * kills them all when its line to the launcher closes, as it does however the launcher ends. */
#pragma once

#include "tools/psim/launch/event_loop.h"

#include <stdbool.h>
#include <sys/types.h>

struct subreaper {
    pid_t program;
    bool has_exited; /* The program; what it started may live on. */
    int wait_status;
    bool is_gone; /* With every process that it kept. */

    pid_t pid;
    int line;
    struct event *listener;
};

/* `words[0]` is a path. Output goes to `log`. NULL, with errno set, if no process can be made.
 * With a `grace_ns`, the line's closing brings SIGTERM first, unless that has been sent already. */
struct subreaper *subreaper_start(struct event_loop *loop, char **words, char **environment,
                                  int log, int64_t grace_ns);
void subreaper_signal(struct subreaper *subreaper, int signal);
/* Kills what is left, and waits for it. */
void subreaper_destroy(struct subreaper *subreaper);
