/* world.h: the layer between one rank's nodes and an engine. It hosts the nodes, and applies
 * latency, bandwidth and faults to what they do. An engine pops events, sets the time, and carries
 * messages and observations between ranks. Node n lives on rank n mod ranks. */
#pragma once

#include "sim/plan/plan.h"
#include "sim/world/event_queue.h"
#include "src/base/id_map.h"

struct world;

struct engine_hooks {
    /* A message for a node on another rank. The event is recycled afterwards. */
    void (*export_message)(struct world *world, const struct event *event);
    /* Optional. Runs the event's task elsewhere, and gives the event to world_schedule when that is
     * over. Without this, a task runs when its work ends. */
    void (*run_task)(struct world *world, struct event *event);
    /* Optional. Called when `observations` is long, to empty it. */
    void (*drain)(struct world *world);
};

/* What it takes to tell a hang from a long wait. Ranks add up, or take the latest. */
struct liveness {
    int64_t active_ns;   /* A node did or received anything. */
    int64_t progress_ns; /* A node got to a new step, or an event that is progress happened. */
    int64_t advance_ns;  /* A node began a step that it had never reached before. */
    uint64_t pending;    /* Events that keep the job alive. */
    uint64_t churn;      /* Grows with restarts, joins and recurring faults. */
};

struct world {
    struct host host; /* Its `now_ns` is what the running node sees. */
    const struct plan *plan;
    const struct engine_hooks *hooks;
    void *engine;
    uint32_t rank;
    uint32_t ranks;
    bool has_faults;      /* False to run the scenario without them. */
    bool traces_messages; /* Observe OBS_SENT and OBS_DELIVERED. */
    bool takes_snapshots; /* Otherwise only the last ones are observed. */

    int64_t now_ns;
    VECTOR(struct observation) observations; /* The engine empties it, and owns their payloads. */
    bool saw_lifecycle;                      /* Set with any observation of LIFECYCLE_KINDS. */
    struct liveness liveness;
    uint64_t messages;
    uint64_t exported_messages;
    struct event_queue queue;

    /* The rest is the world's own. */
    const struct workload *workload;
    uint32_t out_of_band_kinds; /* A bit per kind of message. */
    struct machine *machines;
    uint32_t machine_count;
    struct machine *current;
    const struct distribution *random_latency; /* NULL if it is constant: the least. */
    int64_t least_latency_ns;
    int64_t lookahead_ns;
    uint8_t vitality;     /* The most that the events made now can have. */
    int64_t long_wait_ns; /* Whatever lasts this long is progress, however often it comes. */
    struct link *uplinks; /* By rack, on the rank of SWITCH_NODE, if any is limited. */

    /* When the last message passed, by pair of nodes, where messages could otherwise overtake. */
    int64_t **hub_passings; /* By hub and stage, each NULL until it is needed. */
    struct id_map last_passings;
};

/* Set the fields up to `takes_snapshots`, all but `host`, and the rest to zero. */
void world_begin(struct world *world);
void world_free(struct world *world);

/* Pops the earliest event and runs it at `now_ns`, which is its time or, in real time, later. */
void world_run_next(struct world *world, int64_t now_ns);
/* Runs all events before `end_ns`, each at its time, and returns how many there were. */
uint64_t world_run_before(struct world *world, int64_t end_ns);
/* Pops the earliest and drops it. */
void world_skip_next(struct world *world);

/* Queues an event that the engine has held, or has made with event_queue_take. */
static inline void world_schedule(struct world *world, struct event *event)
{
    world->liveness.pending += event_keeps_alive(event);
    event_queue_push(&world->queue, event);
}

/* Has one of this rank's nodes observe what it holds, as the run ends. */
void world_dump_state(struct world *world, uint32_t node, int64_t now_ns);

static inline int64_t world_next_time(const struct world *world)
{
    return world->queue.earliest ? world->queue.earliest->key.time_ns : INT64_MAX;
}

static inline uint32_t world_rank_of(const struct world *world, uint32_t node)
{
    return world->ranks == 1 ? 0 : node % world->ranks;
}

static inline const struct message_spec *world_message_spec(const struct world *world,
                                                            const struct message *message)
{
    return &world->workload->protocol->messages[message->kind];
}

static inline bool world_is_out_of_band(const struct world *world, const struct message *message)
{
    return world->out_of_band_kinds >> message->kind & 1;
}

/* Whether a completed job still sees the event through, so that all nodes hear that it is over. */
static inline bool world_event_ends_job(const struct world *world, const struct event *event)
{
    return event_is_message(event) && world_message_spec(world, &event->message)->ends_job;
}
