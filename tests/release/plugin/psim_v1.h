/* psim.h: add a barrier or a model to psim.
 *
 * A plugin is a shared object that defines `psim_plugin`; `psim --plugin FILE.so` loads it. Keep
 * all state in what `create` returns, and read no clock, file or random source of your own: that
 * is what lets a run replay. */
#ifndef PSIM_H
#define PSIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PSIM_PLUGIN_VERSION 1
#define PSIM_EXPORT __attribute__((visibility("default")))

/* Times are nanoseconds since the start of the run. */
#define PSIM_NEVER INT64_MAX

/* ---- Barriers ----
 *
 * In each synchronous step a trainer pushes its gradient, arrives at the send barrier, pulls the
 * new parameters and arrives at the fetch barrier. A barrier lives on server:0 and decides when
 * each phase opens and who hears of it. Every trainer is a member at first. */

enum psim_phase { PSIM_SEND, PSIM_FETCH };

enum psim_timeout_policy { PSIM_ABORT, PSIM_RETRY, PSIM_PROCEED, PSIM_EVICT };

enum psim_verdict {
    PSIM_PASS,   /* Go on. */
    PSIM_LATE,   /* The step went ahead without you: catch up, and skip its fetch barrier. */
    PSIM_INVALID /* Arrive again. */
};

struct psim_arrival {
    uint32_t trainer;
    uint32_t step;
    enum psim_phase phase;
};

struct psim_barrier_config {
    uint32_t trainers;
    uint32_t first_step; /* 1, or the step after the checkpoint that the job rolled back to. */
    uint32_t quorum;     /* Equals `trainers` unless the scenario asks for fewer. */
    uint32_t retries;
    enum psim_timeout_policy on_timeout;
    int64_t timeout_ns; /* May be PSIM_NEVER. */
};

/* What a barrier may do. Valid from `create` until `destroy`. */
struct psim_server {
    struct psim_barrier_config config;
    int64_t (*now_ns)(struct psim_server *server);
    /* Ends a phase. After PSIM_SEND the server applies the gradients of the members that have
     * arrived and then calls `updated`; no phase may open in between. */
    void (*open)(struct psim_server *server, enum psim_phase phase);
    /* Lets a trainer go. Does nothing unless it still waits for an answer to this arrival. */
    void (*answer)(struct psim_server *server, struct psim_arrival arrival,
                   enum psim_verdict verdict);
    /* There is one timer, and setting it replaces it. PSIM_NEVER clears it. */
    void (*set_timer)(struct psim_server *server, int64_t at_ns);
    /* Says that the current phase has timed out. Call it before acting on the policy. */
    void (*report_timeout)(struct psim_server *server);
    /* Takes away a trainer's membership until it joins again. `leave` is not called. */
    void (*evict)(struct psim_server *server, uint32_t trainer);
    void (*abort_job)(struct psim_server *server);
    /* The next draw from the scenario's `[barrier] wakeup`, for modelling thread delays. */
    int64_t (*draw_wakeup_ns)(struct psim_server *server);
};

/* `create`, `destroy` and `arrive` are required. */
struct psim_barrier_type {
    const char *name;
    /* Trainers send each barrier request once, and its deadline ends the job. */
    bool never_resent;
    /* NULL means out of memory. */
    void *(*create)(struct psim_server *server);
    void (*destroy)(void *barrier);
    /* Called for every copy of a request, so also for repeats and for steps long past. */
    void (*arrive)(void *barrier, struct psim_arrival arrival);
    /* A trainer has started, restarted or come back, and may be a member already. Whatever it
     * was waiting for, it no longer is: its next arrival is at a send barrier. */
    void (*join)(void *barrier, uint32_t trainer);
    /* A member has finished, or has been evicted for missing its heartbeats. */
    void (*leave)(void *barrier, uint32_t trainer);
    void (*updated)(void *barrier);
    void (*timer)(void *barrier);
};

/* ---- Models ---- */

enum { PSIM_VARIABLES_MAX = 32, PSIM_NAME_MAX = 32 };

/* Class labels reach a model as 0 .. classes - 1. */
enum psim_task { PSIM_REGRESSION, PSIM_TWO_CLASSES, PSIM_CLASSES, PSIM_ANY_TASK };

struct psim_model_config {
    uint32_t inputs;
    uint32_t classes; /* 0 for regression. */
    uint32_t hidden_count;
    const uint32_t *hidden; /* The scenario's `[model] hidden`. */
};

struct psim_variable {
    char name[PSIM_NAME_MAX]; /* Letters, digits and underscores. */
    uint32_t rows;
    uint32_t columns; /* 1 for a vector. */
    float init_range; /* Elements start uniform in (-init_range, init_range). */
    bool is_bias;     /* Left out of the l2 penalty, which psim adds. */
};

/* One pass over a batch. Matrices are row-major, and variables lie end to end. */
struct psim_pass {
    uint32_t rows;
    const float *parameters;
    const float *inputs; /* rows x config.inputs */
    const float *labels;
    float *scratch;
    /* Results. The gradients are of the mean loss, start as zeros, and are NULL if not wanted. */
    float *gradient;
    float *input_gradient;
    double loss_sum;
    uint32_t correct; /* Rows classified rightly. */
};

/* `describe` and `evaluate` are required. `evaluate` may run on several threads at once. */
struct psim_model_type {
    const char *name;
    enum psim_task task;
    /* Fills at most PSIM_VARIABLES_MAX variables and returns how many. */
    uint32_t (*describe)(const struct psim_model_config *config, struct psim_variable *variables);
    size_t (*scratch_floats)(const struct psim_model_config *config, uint32_t rows);
    void (*evaluate)(const struct psim_model_config *config, struct psim_pass *pass);
};

/* ---- The plugin ---- */

struct psim_plugin {
    uint32_t version; /* PSIM_PLUGIN_VERSION */
    /* Each list ends with NULL, or is NULL. */
    const struct psim_barrier_type *const *barriers;
    const struct psim_model_type *const *models;
};

/* Every plugin defines this. */
PSIM_EXPORT extern const struct psim_plugin psim_plugin;

/* psim's own barriers and models, from libpsim, for a plugin that builds on one of them. */
PSIM_EXPORT const struct psim_plugin *psim_builtins(void);

#ifdef __cplusplus
}
#endif

#endif
