/* machine.h: a node's place in the world, which outlives the node's crashes. Private to sim/world.
 */
#pragma once

#include "sim/world/world.h"
#include "src/node/node.h"

enum machine_state {
    MACHINE_UP,
    MACHINE_DUE,   /* Not started yet. Messages wait. */
    MACHINE_DYING, /* Crashed in the middle of an event: what it still does, it did not do. */
    MACHINE_DOWN,
};

struct machine {
    struct node *node; /* NULL unless it is up or dying. */
    uint32_t id;
    uint32_t random_owner;
    uint32_t incarnation;
    uint32_t step;
    uint32_t furthest_step;
    uint32_t last_begun; /* Unlike `step`, it outlasts a crash. */
    uint32_t serial;
    uint32_t draws[DURATION_KINDS];
    uint8_t state;   /* enum machine_state */
    uint8_t repeats; /* Of its join, or of a fault while it was idle, since it last got to a new
                        step. */
    bool is_paused;
    bool is_fault_free; /* It is up, and no fault names it: the usual case, which skips all checks.
                         */
    bool sends_plainly; /* The same, and its messages take a constant latency within the rank. */
    uint64_t events_made;
    uint64_t latency_draws;

    /* The two earliest wakes in the queue; any others there are void. */
    int64_t wake_ns;
    int64_t later_wake_ns;

    const struct distribution *work;
    struct event *held; /* While it is due or paused: what waits for it, newest first. */
    struct link *link;  /* NULL if no node's bandwidth is limited. */
    struct node_faults *node_faults; /* NULL if no fault names the node. */
    struct disk *disk;
};

static inline struct machine *world_machine(const struct world *world, uint32_t node)
{
    return &world->machines[world->ranks == 1 ? node : node / world->ranks];
}

static inline struct random machine_random(const struct world *world, const struct machine *machine,
                                           enum random_purpose purpose, uint32_t topic)
{
    return random_stream(world->plan->scenario->seed, purpose, machine->random_owner, topic);
}

static inline int64_t machine_draw(const struct machine *machine,
                                   const struct distribution *distribution, struct random *random)
{
    return distribution_draw(distribution, random, machine->random_owner % (1U << NODE_INDEX_BITS));
}

/* An event for the machine itself, with its key set, and not yet scheduled. */
static inline struct event *machine_event(struct world *world, struct machine *machine,
                                          enum event_class class, enum event_type type,
                                          int64_t time_ns)
{
    struct event *event = event_queue_take(&world->queue);
    event->key =
        (struct event_key){time_ns, event_order(class, machine->id, machine->events_made++)};
    event->node = machine->id;
    event->type = (uint8_t)type;
    event->vitality = VITALITY_NONE;
    event->is_delayed = event->is_background = false;
    return event;
}

enum { REPEATS_ALLOWED = 3 };

static inline uint8_t machine_vitality(const struct machine *machine)
{
    if (machine->repeats == 0) return VITALITY_PROGRESS;
    return machine->repeats <= REPEATS_ALLOWED ? VITALITY_PENDING : VITALITY_NONE;
}

static inline void machine_count_repeat(struct world *world, struct machine *machine)
{
    if (machine->repeats <= REPEATS_ALLOWED) machine->repeats++;
    world->vitality = MIN(world->vitality, machine_vitality(machine));
}

/* Once the event's time is set. */
static inline void world_vitalize(const struct world *world, struct event *event)
{
    const bool is_long = event->key.time_ns - world->now_ns >= world->long_wait_ns;
    event->vitality = is_long ? VITALITY_LONG : world->vitality;
}

/* Releases what the event owns, and recycles it. */
void world_discard(struct world *world, struct event *event);

static inline bool world_has_room_to_observe(const struct world *world)
{
    return world->observations.count < world->observations.capacity;
}

void world_make_room_to_observe(struct world *world);

/* Adds to the stream, whatever state the machine is in. */
static inline void machine_observe(struct world *world, const struct machine *machine,
                                   const struct observation *observation)
{
    if (!world_has_room_to_observe(world)) world_make_room_to_observe(world);
    struct observation *added = &world->observations.items[world->observations.count++];
    *added = *observation;
    added->time_ns = world->now_ns;
    added->node = machine->id;
    if (observation_is(observation, LIFECYCLE_KINDS)) world->saw_lifecycle = true;
}

#define MACHINE_OBSERVE(world, machine, ...) \
    machine_observe((world), (machine), &(struct observation){.kind = __VA_ARGS__})

/* world_host.c: what the node asks for, done now. */
void host_install(struct host *host);
void machine_start_work(struct world *world, struct machine *machine, const struct work *work);

/* world.c */
void machine_run(struct world *world, struct machine *machine, struct event *event);
void machine_release_held(struct world *world, struct machine *machine);
/* Destroys the node, and all that waits for it. */
void machine_shut_down(struct world *world, struct machine *machine);

/* network.c */

int64_t network_draw_latency(struct world *world, struct machine *machine);
void network_send(struct world *world, struct machine *machine, const struct message *message);
/* Takes a message through the receiver's link and faults. False if it is not to be delivered now;
 * the event is then no longer the caller's. */
bool network_receive(struct world *world, struct machine *machine, struct event *event);
/* Takes a message through the next uplink on its way, and takes over the event. */
void network_switch(struct world *world, struct event *event);
/* Adds what is known of the message to `observation`, and observes that. */
void network_observe(struct world *world, const struct machine *machine,
                     const struct message *message, struct observation observation);
void network_trace(struct world *world, const struct machine *machine, enum observation_kind kind,
                   const struct message *message);
