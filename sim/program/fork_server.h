/* fork_server.h: a Python process that has made the imports of a script or a plugin, and forks the
 * processes that run it. Each MPI rank has its own. It ends with psim, however psim ends, and takes
 * along every process that those have started. */
#pragma once

#include "sim/program/adapter_frame.h"
#include "sim/text/problems.h"

#include <sys/types.h>

struct fork_server {
    const char *python;
    const char *adapter; /* Its sources, as tools/python/psim_adapter/loader.py reads them. */

    pid_t pid; /* 0 until it is launched. Its process group's too. */
    int control;
};

struct rank_process {
    pid_t pid;  /* Its process group's too. 0 for none. */
    int socket; /* Or a pipe: what it says comes from here. */
};

/* `guest` is the adapter's module, "script" or "plugin". `command` is the file and its arguments,
 * and then NULL. `shared` is the descriptor of a script's tensor memory, or -1. */
void fork_server_launch(struct fork_server *server, const char *guest, char *const *command,
                        int shared);
/* Waits for what it says once it has loaded. NULL after an error, which has stopped it. */
json_t *fork_server_greet(struct fork_server *server, const char *file, struct problems *problems);
/* Ends one that will never have loaded. A plugin's prints its stack. */
void fork_server_interrupt(struct fork_server *server);
void fork_server_stop(struct fork_server *server);

/* Takes over `setup`, which the process is given. It gets copies of the descriptors: one for its
 * output, and then one or two by which it talks to psim. */
pid_t fork_server_spawn(const struct fork_server *server, json_t *setup, const int *descriptors,
                        size_t count);
/* The user's frames from the innermost, in a new array. */
json_t *fork_server_stack(const struct fork_server *server, struct rank_process process);
/* Returns its exit status, or minus its signal, if `wants_status`. */
int fork_server_end(const struct fork_server *server, struct rank_process *process,
                    bool wants_status);
/* After a run: waits until all that it started are gone. */
void fork_server_clear(const struct fork_server *server);

/* Reports an error unless the file can be read. `what` is "script" or "plugin". */
bool python_file_check(const char *path, const char *what, struct problems *problems);
/* A result of fork_server_end in words, in a new string. */
char *exit_status_describe(int status);
