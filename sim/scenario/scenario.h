/* scenario.h: what a scenario file says, checked and with its defaults filled in. It has read no
 * other file yet; sim/plan/plan.h does that. */
#pragma once

#include "sim/scenario/data_settings.h"
#include "sim/scenario/distribution.h"
#include "sim/scenario/document.h"
#include "sim/scenario/fault_kinds.h"
#include "sim/scenario/racks.h"
#include "src/ps/protocol/job.h"

enum { NODES_MAX = 4000000, FAULTS_MAX = 10000, LIST_MAX = 15 };

/* What a count holds when it was written as its key's one word, such as `all`. */
#define COUNT_WORD UINT32_MAX

enum clock { CLOCK_VIRTUAL, CLOCK_WALL };

enum ring_hops { RING_HOPS_FEWEST, RING_HOPS_ALL };
enum rank_layout { LAYOUT_FASTEST, LAYOUT_WINDOWS, LAYOUT_TURNS, LAYOUT_PIPELINE, LAYOUT_ALONE };

enum direction { DIRECTION_OUT, DIRECTION_IN, DIRECTION_BOTH };

struct moment {
    enum { MOMENT_TIME, MOMENT_STEP, MOMENT_BEFORE, MOMENT_AFTER } kind;
    int64_t time_ns;
    uint32_t step;
    uint32_t ordinal;  /* In place of a step: which of the node's messages, counted from 1. */
    uint64_t messages; /* A bit per message type. */
};

/* Neither `steps` nor `recurs` is set for something that happens once. */
struct recurrence {
    uint32_t steps;
    bool recurs;
    struct distribution interval;
};

struct fault {
    char *name;
    uint32_t line;
    enum fault_kind kind;
    struct node_set nodes;
    struct moment at;
    struct period lasts; /* NEVER nanoseconds is for good. */
    struct recurrence every;
    double probability;
    bool has_probability;
    uint32_t count;

    bool is_together;
    char *pick;
    uint32_t picked; /* What `pick` comes to. */
    char *history;
    bool history_restarts; /* A crashed node comes back when its outage ends. */
    char *unit;
    int64_t unit_ns;               /* What `unit` comes to, or 0. */
    const struct outages *outages; /* Set once the history is loaded. */

    int64_t restart_after_ns;
    double factor;
    struct distribution by;
    uint64_t messages; /* A bit per message type. */
    struct node_set peers;
    enum direction direction;
};

/* A [node] section. Where several name a node, the last to give a key decides it. */
struct node_override {
    struct node_set nodes;
    bool has_compute, has_steps, has_bandwidth, has_start;
    struct distribution compute;
    uint32_t steps;
    double bandwidth;
    int64_t start_ns;
    uint32_t rack;
};

struct count_list {
    uint32_t count;
    uint32_t items[LIST_MAX];
};

enum task_choice { TASK_DETECTED, TASK_REGRESSION, TASK_CLASSIFICATION };

struct model_settings {
    char *kind;
    const struct psim_model_type *type; /* NULL for `none`. */
    enum task_choice task;
    double l2;
    struct count_list hidden;
    uint32_t embedding;
    char *init;
    uint64_t size;
    enum placement placement;
};

/* Whose nodes the trainers are. */
enum workload_kind { WORKLOAD_PS, WORKLOAD_SCRIPT, WORKLOAD_CALLS, WORKLOAD_KINDS };

enum backend { BACKEND_ASKED, BACKEND_GLOO, BACKEND_NCCL };

struct script_settings {
    enum backend backend;
    bool replaces_timeouts;
    bool checks_drift;
    int64_t blocked_after_ns;
    int64_t spinning_after_ns;
};

struct scenario {
    /* With overrides, paths and the trainer count resolved: printed, it replays the run. */
    struct document *document;
    /* What the nodes are told. A plan adds what takes more than keys: the model and the steps. */
    struct job job;
    enum workload_kind workload;
    struct script_settings script;
    char *calls_file;
    const struct protocol *protocol;
    int mode_number; /* Its place in MODES. */

    uint32_t ranks; /* That one run is spread over. */
    bool trainers_from_ranks;
    uint64_t seed;
    enum clock clock;
    enum rank_layout layout;
    enum ring_hops ring_hops;
    int64_t time_limit_ns;
    int64_t stall_limit_ns;
    int64_t rank_timeout_ns;

    struct data_settings data;
    struct model_settings model;
    struct sparse_table sparse;
    uint32_t batch;
    uint32_t steps; /* 0 to go by epochs. */
    uint32_t epochs;
    uint32_t record_every; /* 0 to go by the run's length. */
    char *barrier_kind;
    int64_t warn_ns;

    struct distribution durations[DURATION_KINDS];
    struct distribution heter_compute;
    struct distribution latency;
    double bandwidth; /* Bytes a second; 0 for no limit. */
    struct racks racks;

    VECTOR(struct node_override) overrides;
    VECTOR(struct fault) faults;
    uint32_t explore_faults; /* A bit per enum fault_kind. */
    int64_t explore_longest_ns;
};

struct scenario_context {
    bool has_script;
    const struct psim_plugin *const *plugins; /* Ends with NULL, or is NULL. */
    uint32_t ranks;                           /* For `trainers = ranks`; 0 to refuse that. */
    /* Judges an entry of [expect], and says in `why` what is wrong with it. NULL accepts all. */
    void (*check_expectation)(const struct scenario *scenario, const struct entry *entry,
                              struct text *why);
};

/* NULL if the document, or what `problems` already holds, has errors. */
struct scenario *scenario_create(const struct document *document, struct scenario_context context,
                                 struct problems *problems);
void scenario_destroy(struct scenario *scenario);

/* The line that sets a key; failing that, its section's; failing that, the file. */
struct place scenario_place(const struct scenario *scenario, const char *section, const char *key);
bool scenario_sets(const struct scenario *scenario, const char *section, const char *key);

/* Whether any node's link, or any uplink, has a limit. */
bool scenario_limits_bandwidth(const struct scenario *scenario);
/* By node; 0 for no limit. The caller frees it. */
double *scenario_list_bandwidths(const struct scenario *scenario);

static inline bool fault_acts_on_messages(const struct fault *fault)
{
    return FAULT_TRAITS[fault->kind].acts_on_messages;
}

/* Ends with NULL. */
extern const char *const CLOCK_NAMES[];
