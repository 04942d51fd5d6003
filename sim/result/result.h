/* result.h: a finished run, whatever its source. Outside `host`, that of a simulation depends on
 * the scenario and the seed alone. result_fields.c says what each field means; one that the
 * evidence cannot fill has no value, in the way that field.h gives for its type. */
#pragma once

#include "sim/data/facts.h"
#include "sim/fields/value.h"
#include "sim/observe/checks.h"
#include "sim/observe/incidents.h"

enum { RESULT_NODES_MAX = 128 };

struct convergence {
    double first_loss, best_loss, last_change;
};

struct step_times {
    double mean; /* Seconds. */
    int64_t p50_ns, p99_ns, max_ns;
};

struct staleness_figures {
    double mean;
    int64_t max;
    double variance, fresh_share;
};

struct time_uses {
    int64_t useful_ns, saving_ns, detecting_ns, restarting_ns, redone_ns, stalled_ns;
};

struct timeout_entry {
    uint32_t server;
    int phase; /* enum wait_point */
    int64_t step, opened_ns, time_ns;
    VECTOR(uint32_t) missing;
    int64_t missing_count;
};

struct timeout_entries {
    struct timeout_entry *items;
    size_t count;
    size_t capacity;
};

struct diagnosis_link {
    uint32_t node;
    int state; /* enum node_state */
    int64_t since_ns, step;
    char *fault;
    char *rack;
    int64_t line, restarted_after_ns, held_up_ns, behind_ns, started_ns;
    uint32_t waiting_for;
    char *request;
    bool gave_up, in_transit, duplicated;
    int bearing; /* enum bearing */
    uint32_t busy_link;
    int64_t busy_until_ns;
    char *message;
    uint32_t message_from, message_to;
    int64_t message_step, message_time_ns;
    int work; /* enum duration_kind */
    int64_t until_ns, late_by_ns;
    char *operation, *group, *group_description;
    int64_t sequence;
    uint32_t peer;
    char *terms, *detail, *source, *stack, *after;
    bool left_behind, spinning;
};

struct other_cause {
    char *nodes;
    struct diagnosis_link cause;
};

struct rank_group {
    char *nodes;
    int64_t count;
    bool guilty;
    struct diagnosis_link stand;
};

enum incident_reason {
    REASON_SILENT,
    REASON_STALLED,
    REASON_DEADLINE,
    REASON_INVALID,
    REASON_REFUSED,
    REASON_RESET,
    INCIDENT_REASONS
};

struct incident_report {
    int kind; /* enum incident_kind */
    uint32_t node;
    int64_t step, time_ns;
    int phase; /* enum wait_point */
    int64_t opened_ns;
    char *arrived, *missing;
    int64_t staleness;
    char *request;
    uint32_t peer;
    int reason; /* enum incident_reason */
    int64_t chain_starts_at;
    char *alike;
    int64_t links_skipped, ungrouped;
    VECTOR(struct other_cause) other_causes;
    char *holds;
    struct diagnosis_link *call;
    VECTOR(struct rank_group) ranks; /* Only a collective job has the list. */
    int64_t ranks_left_out;
    char *undecided, *suspects, *parted_at, *parted_how, *cause;
};

struct fault_entry {
    char *name;
    int kind; /* enum fault_kind */
    int64_t line, fired;
};

struct violation_entry {
    char *invariant;
    int64_t time_ns;
    char *message;
};

struct model_entry {
    char *kind;
    int64_t parameters, sparse_rows;
};

struct node_entry {
    uint32_t node;
    int64_t step;
    int64_t computing_ns, transferring_ns, waiting_ns, down_ns, link_busy_ns, kept_waiting_ns;
    int64_t computed, applied, discarded, lost;
    bool is_heter, stopped;
};

struct profile_entry {
    uint32_t node;
    int64_t micro_batches, computing_ns, queued_ns, span_ns;
};

enum bottleneck_kind {
    BOTTLENECK_COMPUTE,
    BOTTLENECK_STRAGGLER,
    BOTTLENECK_SERVER,
    BOTTLENECK_HETER,
    BOTTLENECK_BANDWIDTH,
    BOTTLENECK_LATENCY,
    BOTTLENECK_WAITING,
    BOTTLENECK_MESSAGES,
    BOTTLENECK_CHECKPOINTS,
    BOTTLENECK_FAILURES,
    BOTTLENECK_KINDS,
};

struct bottleneck {
    int kind; /* enum bottleneck_kind */
    uint32_t node;
    double share;
    int64_t alike;
    /* Of a straggler in a collective job; `times_late` is 0 or has no value for any other. */
    int64_t per_step_ns, late_by_ns, times_late;
    char *stragglers;
};

struct cost_entry {
    char *what;
    uint32_t node;
    int64_t lost_ns;
    double share;
};

struct quote {
    uint32_t node;
    char *file;
    int64_t line, entry;
    char *text;
};

struct unusable_entry {
    char *file, *why;
};

struct evidence_report {
    int64_t dumps, logs, traces, passed_over, unusable_count;
    VECTOR(struct unusable_entry) unusable;
    char *without_dump;
    VECTOR(struct quote) quotes;
    VECTOR(char *) advice;
};

struct expectation {
    char *key, *expected;
    json_t *found; /* Of any type, and only ever printed. */
    bool held, stated;
};

struct cut_lists {
    int64_t barrier_timeouts, heartbeat_timeouts, barrier_warnings, violations, nodes,
        heter_profile;
};

struct host_figures {
    int64_t ranks;
    double seconds;
    int64_t mpi_messages;
    char *kernels;
    VECTOR(uint32_t) lost_ranks;
};

struct result {
    char *scenario;
    int64_t seed;
    int clock; /* enum clock */
    char *mode, *barrier;
    struct cluster cluster;
    struct model_entry *model;
    struct data_facts *data;
    VECTOR(struct trace_facts) traces;

    bool passed;
    VECTOR(struct expectation) expectations;
    int outcome; /* enum outcome */
    int64_t time_ns;
    char *digest, *parameters_digest;
    int64_t updates, trainer_steps, messages;
    double loss, accuracy, test_loss, test_accuracy;
    struct convergence *convergence;
    struct step_times *step_time;
    struct staleness_figures *staleness;
    struct gradient_counts *gradients;
    VECTOR(char *) warnings;

    double goodput, samples_per_second;
    VECTOR(struct cost_entry) costs;
    struct bottleneck *bottleneck;
    struct time_uses *time_split;
    int64_t restarts, evictions, failovers, checkpoints, rollbacks, updates_rolled_back;
    VECTOR(struct node_entry) nodes;
    VECTOR(struct profile_entry) heter_profile;

    struct timeout_entries barrier_timeouts, heartbeat_timeouts, barrier_warnings;
    VECTOR(uint32_t) missing;
    int64_t missing_count;
    VECTOR(uint32_t) culprits;
    struct incident_report *incident;
    VECTOR(struct diagnosis_link) diagnosis;
    VECTOR(struct fault_entry) faults;
    VECTOR(struct violation_entry) violations;

    struct evidence_report *evidence;
    struct cut_lists *cut;
    struct host_figures *host;
};

extern const struct field RESULT_FIELDS[], LINK_FIELDS[], INCIDENT_FIELDS[], NODE_FIELDS[],
    FAULT_FIELDS[], EXPECTATION_FIELDS[], CUT_FIELDS[], BOTTLENECK_FIELDS[];

/* By enum duration_kind. */
extern const char *const WORK_NAMES[];
/* By enum incident_kind. */
extern const char *const INCIDENT_NAMES[];

/* With no value in any field. */
struct result *result_new(void);
void result_destroy(struct result *result);

struct value result_value(const struct result *result);
json_t *result_to_json(const struct result *result);
struct result *result_from_json(const json_t *json, const struct cluster *cluster);

/* The last link of the diagnosis, or NULL. */
static inline const struct diagnosis_link *result_root_cause(const struct result *result)
{
    const size_t count = result ? result->diagnosis.count : 0;
    return count > 0 ? &result->diagnosis.items[count - 1] : NULL;
}

/* The name of the fault whose cost it is, or NULL. */
const char *cost_fault_name(const char *what);

/* The length of a list, with the items that were cut from it. */
#define RESULT_LENGTH(result, list)                                         \
    ((result)->cut && (result)->cut->list != NO_COUNT ? (result)->cut->list \
                                                      : (int64_t)(result)->list.count)
