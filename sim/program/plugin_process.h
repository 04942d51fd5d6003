/* plugin_process.h: a process that hosts one Python barrier or model. Private to
 * sim/program. tools/python/psim_adapter/plugin_link.py is the other end. */
#pragma once

#include "sim/program/python_plugin.h"

struct plugin_process {
    struct fork_server *server;
    const char *kind; /* "barrier" or "model". */
    const char *name;
    uint32_t index;      /* Among the file's barriers, or its models. */
    int64_t patience_ns; /* For one reply: of its CPU time, and of real time without any. */

    struct rank_process process;
    int requests; /* A pipe, as a turn costs half of what it does on a socket. */
    VECTOR(char) received;
    const char *reply; /* The latest, within `received`, and aligned for any type. */
    size_t reply_size;
};

/* Why there was no reply. The process is gone. */
struct plugin_fault {
    bool is_stuck;
    char *what;      /* Follows the plugin's name: "raised KeyError: 3, at mine.py:41". */
    char *traceback; /* Whole lines; may be empty. */
    char *place;     /* FILE:LINE of an exception, or NULL. */
};

/* Takes over `setup`. */
void plugin_process_start(struct plugin_process *self, json_t *setup);
/* A part of a request. If the process has died, waiting for its reply finds that out. */
void plugin_process_send(const struct plugin_process *self, const void *bytes, size_t size);
/* Fills `reply` and returns true, or fills `fault`. */
bool plugin_process_await(struct plugin_process *self, struct plugin_fault *fault);
/* Returns as fork_server_end does. */
int plugin_process_end(struct plugin_process *self);
void plugin_fault_free(struct plugin_fault *fault);

/* The fault with its traceback, and the scenario that was running with its seed; a new string. */
char *plugin_fault_report(const struct plugin_process *self, const struct plugin_fault *fault,
                          const struct scenario *scenario);
/* For a fault that no run can carry on from: reports it, and ends psim. */
_Noreturn void plugin_fault_exit(const struct plugin_process *self,
                                 const struct plugin_fault *fault, const struct scenario *scenario);

/* python_barrier.c and python_model.c. They make a type from the file's description of it. */
const struct psim_barrier_type *python_barrier_create(struct fork_server *server, uint32_t index,
                                                      const json_t *description);
void python_barrier_destroy(const struct psim_barrier_type *type);
void python_barrier_begin(const struct scenario *scenario);

const struct psim_model_type *python_model_create(struct fork_server *server, uint32_t index,
                                                  const json_t *description);
void python_model_destroy(const struct psim_model_type *type);
void python_model_begin(const struct plan *plan);
