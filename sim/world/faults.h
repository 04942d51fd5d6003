/* faults.h: when each fault begins and ends at a node. What it does then is its kind's effect.
 * Private to sim/world. */
#pragma once

#include "sim/plan/fault_schedule.h"
#include "sim/world/machine.h"

enum { CHURN_PER_RESTART = 100 };

/* One fault at one node. */
struct node_fault {
    const struct fault *fault;
    struct fault_schedule schedule;
    uint16_t number; /* As observations give it. */
    bool is_active;
    bool begins_after_event;
    uint32_t next_step; /* From which its moment can come; 0 if it waits for no step. */
    uint32_t countdown; /* Of a numbered moment: 1 at its message, and 0 once it has come. */
    uint32_t last_step; /* Of an active fault that lasts some steps; otherwise 0. */

    int64_t ends_ns;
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
    uint16_t slowed_by;    /* The fault that most stretched the latest draw of work, or 0. */
    uint16_t strikes_pass; /* A fault that waits for the next forward pass, or 0. */
    int64_t first_start_ns;
    int64_t starts_ns; /* Any other start in the queue is void. */
    int64_t paused_since_ns;
    int64_t resumes_ns;
    int64_t busy_until_ns; /* When its work should end. */
    int64_t frozen_ns;     /* All past pauses together. */
    bool has_left;
    bool must_leave; /* The node has yet to be told. */
    VECTOR(struct action) deferred;
    uint32_t count;
    struct node_fault list[];
};

/* What a kind of fault does. Every entry is optional. */
struct fault_effect {
    /* Whether it can begin while the machine is as it is. */
    bool (*can_begin)(const struct machine *machine);
    /* Acts once. Without this, the fault is active for as long as it lasts, through the rest. */
    void (*begin)(struct world *world, struct machine *machine, struct node_fault *node_fault);
    /* What the time of a piece of work is multiplied by. */
    double (*stretch)(const struct fault *fault);
    /* Hits the message at `*link`, in a list, and returns the link to the next to be hit. */
    struct event **(*strike)(struct world *world, struct machine *machine,
                             struct node_fault *node_fault, struct event **link);
    bool makes_copies;
};

#define DECLARE_EFFECT(KIND, name, ...) extern const struct fault_effect name##_effect;
FOR_EACH_FAULT_KIND(DECLARE_EFFECT)

extern const struct fault_effect *const FAULT_EFFECTS[FAULT_KINDS];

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

/* Puts an event for one of the machine's faults into the queue, unless `at_ns` is NEVER. */
void faults_schedule(struct world *world, struct machine *machine, enum event_type type,
                     const struct node_fault *node_fault, int64_t at_ns);

/* node_effects.c */
void faults_complete_crash(struct world *world, struct machine *machine);
void faults_resume(struct world *world, struct machine *machine);
void faults_drop_deferred(struct node_faults *all);

/* message_effects.c. What the machine's faults leave of a message, as a list. */
struct event *faults_strike(struct world *world, struct machine *machine, struct event *event,
                            enum direction direction);

static inline bool machine_acts_freely(const struct machine *machine)
{
    return machine->state == MACHINE_UP && !machine->is_paused;
}

static inline int64_t faults_frozen_ns(const struct machine *machine)
{
    return machine->node_faults ? machine->node_faults->frozen_ns : 0;
}

static inline bool faults_may_start(const struct world *world, const struct machine *machine)
{
    return machine->state != MACHINE_UP &&
           (!machine->node_faults || world->now_ns >= machine->node_faults->starts_ns);
}
