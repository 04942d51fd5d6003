/* script_node.h: a node that is a rank of a script. Private to sim/program. */
#pragma once

#include "sim/program/script_workload.h"
#include "src/collective/endpoint.h"

enum script_state {
    SCRIPT_DUE, /* It goes on at the next wake. */
    SCRIPT_WAITING,
    SCRIPT_WORKING,
    SCRIPT_LINGERING, /* It has finished, and runs the rest of its parent once all have. */
    SCRIPT_OVER,
};

struct script_group {
    uint64_t id;
    bool fails_fast;
};

/* A request, with its bytes as call data. */
struct script_request {
    json_t *fields;
    struct payload *data;
};

struct script_node {
    struct node base;
    struct script_job *job;
    struct rank_endpoint *endpoint;
    struct rank_process process;
    enum script_state state;
    uint32_t awaited;
    bool is_owed_reply;
    struct script_request held; /* It began a step, and is served once that step's faults have. */
    VECTOR(struct call_result) results;
    const char *pass_fault; /* For the reply, or NULL. */
    uint16_t error_fault;   /* The last that made it raise. */

    bool has_met; /* The others, in init_process_group. */
    uint32_t step;
    uint32_t updates;
    int64_t unslowed_ns; /* This step's compute. */
    VECTOR(struct script_group) groups;
    struct id_map group_numbers;     /* From 1, by the adapter's own. */
    struct script_group store_group; /* Its id is 0 until it is needed. */
};

/* script_requests.c. True if the request has no reply, so that the process is still running. */
bool script_serve(struct script_node *self, struct script_request *request);
bool script_request_is_in_step(const struct script_node *self, const json_t *fields);

/* Observes where it is outside any call. */
void script_stand(struct script_node *self, enum rank_standing standing, const json_t *stack,
                  const char *detail);
/* Ends the process, and with it the job unless `error` is NULL. */
void script_end(struct script_node *self, const char *error, const json_t *stack);
void script_finish(struct script_node *self);
