/* faults.h: when each fault begins and ends at a node, and what the faults of nodes do. What the
 * faults of messages do is in network.c. Private to sim/world. */
#pragma once

#include "sim/world/machine.h"

enum { CHURN_PER_RESTART = 100 };

/* One fault at one node. */
struct node_fault {
    const struct fault *fault;
    uint16_t number; /* As observations give it. */
    bool is_active;
    bool begins_after_event;
    uint32_t next_step; /* From which its moment can come; 0 if it waits for no step. */
    uint32_t last_step; /* Of an active fault that lasts some steps; otherwise 0. */
    uint32_t hits;
    int64_t ends_ns;
    struct random chance;
    struct random intervals;
    struct random delays;
};

/* Something that a node did after it was frozen. */
struct action {
    enum { ACTION_SEND, ACTION_WORK, ACTION_OBSERVE } kind;
    union {
        struct message message;
        struct work work;
        struct observation observation;
    };
};

struct node_faults {
    const struct node_fault *killer; /* While the node is dying. */
    uint16_t slowed_by;              /* A fault that stretched the latest draw of work, or 0. */
    int64_t first_start_ns;
    int64_t starts_ns; /* Any other start in the queue is void. */
    int64_t paused_since_ns;
    int64_t resumes_ns;
    int64_t frozen_ns; /* All past pauses together. */
    bool has_left;
    bool must_leave; /* The node has yet to be told. */
    VECTOR(struct action) deferred;
    uint32_t count;
    struct node_fault list[];
};

void faults_attach(struct world *world, struct machine *machine, int64_t start_ns);
void faults_detach(struct machine *machine);

void faults_run(struct world *world, struct machine *machine, const struct event *event);
void faults_at_step(struct world *world, struct machine *machine);
/* Before the node sends or receives it. */
void faults_before_message(struct world *world, struct machine *machine,
                           const struct message *message);
void faults_after_event(struct world *world, struct machine *machine);

/* Keeps the action for the resume, or drops it if the node is dying. */
void faults_defer(struct machine *machine, struct action action);

/* The product of the active slow faults, for work that is being drawn. Sets `slowed_by`. */
double faults_slowdown(struct machine *machine);
/* Counts a hit, unless chance or the fault's count says otherwise. */
bool node_fault_hits(struct node_fault *node_fault);

static inline int64_t faults_frozen_ns(const struct machine *machine)
{
    return machine->node_faults ? machine->node_faults->frozen_ns : 0;
}

static inline bool faults_may_start(const struct world *world, const struct machine *machine)
{
    return machine->state != MACHINE_UP &&
           (!machine->node_faults || world->now_ns >= machine->node_faults->starts_ns);
}
