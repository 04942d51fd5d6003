/* faults.h: when each fault begins and ends at a node, and what the faults of nodes do. What the
 * faults of messages do is in network.c. Private to sim/world. */
#pragma once

#include "sim/world/station.h"

enum { CHURN_PER_RESTART = 100 };

/* One fault at one node. */
struct affliction {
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

struct afflictions {
    const struct affliction *killer; /* While the node is dying. */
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
    struct affliction list[];
};

void faults_attach(struct world *world, struct station *station, int64_t start_ns);
void faults_detach(struct station *station);

void faults_run(struct world *world, struct station *station, const struct event *event);
void faults_at_step(struct world *world, struct station *station);
/* Before the node sends or receives it. */
void faults_before_message(struct world *world, struct station *station,
                           const struct message *message);
void faults_after_event(struct world *world, struct station *station);

/* Keeps the action for the resume, or drops it if the node is dying. */
void faults_defer(struct station *station, struct action action);

/* The product of the active slow faults, for work that is being drawn. Sets `slowed_by`. */
double faults_slowdown(struct station *station);
/* Counts a hit, unless chance or the fault's count says otherwise. */
bool affliction_hits(struct affliction *affliction);

static inline int64_t faults_frozen_ns(const struct station *station)
{
    return station->afflictions ? station->afflictions->frozen_ns : 0;
}

static inline bool faults_may_start(const struct world *world, const struct station *station)
{
    return station->state != STATION_UP &&
           (!station->afflictions || world->now_ns >= station->afflictions->starts_ns);
}
