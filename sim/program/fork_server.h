/* fork_server.h: a user's script, and the Python process that has imported PyTorch for it and forks
 * its ranks. Each MPI rank has its own. It ends with psim, however psim ends, and takes along every
 * process that a script has started. */
#pragma once

#include "sim/program/adapter_frame.h"
#include "sim/text/problems.h"

#include <sys/types.h>

enum { SHARED_BYTES = 1 << 27 };

struct script {
    const char *python;
    char *const *command; /* The file and its arguments, and then NULL. */
    const char *log_dir;
    const char *adapter; /* Its sources, as tools/python/psim_adapter/loader.py reads them. */
    bool keeps_logs_of_own_runs; /* False on all MPI ranks but one, or they would mix them. */

    pid_t server; /* 0 until it is started. */
    int control;
    /* SHARED_BYTES that its ranks see too. They take turns, and pass tensors through them. */
    char *shared;
};

struct rank_process {
    pid_t pid; /* Its process group's too. 0 for none. */
    int socket;
};

/* Does nothing if it has been started. False after an error. */
bool fork_server_start(struct script *script, struct problems *problems);
void fork_server_stop(struct script *script);

/* A new string. */
char *script_log_path(const struct script *script, uint32_t node);

/* Takes over `setup`, which the rank is given. With no `log_path`, its output is dropped. */
struct rank_process fork_server_spawn(const struct script *script, json_t *setup,
                                      const char *log_path);
/* The user's frames, in a new array. */
json_t *fork_server_stack(const struct script *script, struct rank_process process);
/* Returns its exit status, or minus its signal, if `wants_status`. */
int fork_server_end(const struct script *script, struct rank_process *process, bool wants_status);
/* After a run: waits until all that it started are gone. */
void fork_server_clear(const struct script *script);
