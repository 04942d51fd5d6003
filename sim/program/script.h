/* script.h: a user's script, as the command line gives it. */
#pragma once

#include "sim/program/fork_server.h"
#include "sim/program/tensor_memory.h"

struct script {
    struct fork_server server;
    char *const *command; /* The file and its arguments, and then NULL. */
    const char *log_dir;
    bool keeps_logs_of_own_runs; /* False on all MPI ranks but one, or they would mix them. */
    struct tensor_memory *memory;
};

/* Starts its fork server, unless it has been started. False after an error. */
bool script_start(struct script *script, struct problems *problems);
void script_stop(struct script *script);

/* Takes over `setup`, which the rank is given. Unless `keeps_log`, its output is dropped. */
struct rank_process script_spawn(const struct script *script, uint32_t node, json_t *setup,
                                 bool keeps_log);
