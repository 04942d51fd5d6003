/* launch_result.h: the result of a launch, and its words. */
#pragma once

#include "sim/result/result.h"
#include "tools/psim/launch/supervisor.h"

struct child_entry {
    char *node, *state;
    int64_t status;
    char *signal;
    int64_t starts, started_ns, ended_ns, pod, pid;
    char *log, *last_line;
    char *process, *source, *stack;
    int64_t fault_to_exit_ns;
};

struct launch_result {
    struct result run;    /* First, so that the table of its fields fits the whole too. */
    struct field *fields; /* The launch's, and for a watched job, those of any run. */
    char *job_id;
    int64_t status;
    char *reason, *first_failure, *log_tail;
    int64_t first_fault_ns, fault_to_exit_ns;
    VECTOR(struct child_entry) children;
};

/* For struct scenario_context. The second is for a job that the flags have watched. */
void launch_check_expectation(const struct scenario *scenario, const struct entry *entry,
                              struct text *why);

void launch_check_watched_expectation(const struct scenario *scenario, const struct entry *entry,
                                      struct text *why);

/* With the expectations judged. */
struct launch_result *launch_result_create(const struct launch *launch,
                                           const struct launch_end *end);
void launch_result_destroy(struct launch_result *result);

json_t *launch_result_to_json(const struct launch_result *result);

/* The children's status, unless expectations were stated or one has failed. */
int launch_result_exit_status(const struct launch_result *result);

/* In a new string. */
char *launch_result_explain(const struct launch_result *result);
