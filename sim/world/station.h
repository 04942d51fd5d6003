/* station.h: a node's place in the world, which outlives the node's crashes. Private to sim/world.
 */
#pragma once

#include "sim/world/world.h"
#include "src/protocol/node.h"

enum station_state {
    STATION_UP,
    STATION_DUE,   /* Not started yet. Messages wait. */
    STATION_DYING, /* Crashed in the middle of an event: what it still does, it did not do. */
    STATION_DOWN,
};

enum { INDEX_BITS = 24 };

struct station {
    struct node *node; /* NULL unless it is up or dying. */
    uint32_t id;
    uint32_t role_and_index;
    uint32_t incarnation;
    uint32_t step;
    uint32_t furthest_step;
    uint32_t serial;
    uint32_t draws[DURATION_KINDS];
    uint8_t state; /* enum station_state */
    bool is_paused;
    bool is_carefree; /* It is up, and no fault names it: the usual case, which skips all checks. */
    bool sends_plainly; /* The same, and its messages take a constant latency within the rank. */
    uint64_t events_made;
    uint64_t latency_draws;

    /* The two earliest wakes in the queue; any others there are void. */
    int64_t wake_ns;
    int64_t later_wake_ns;

    const struct distribution *work;
    struct event *held; /* While it is due or paused: what waits for it, newest first. */
    struct link *link;  /* NULL if no node's bandwidth is limited. */
    struct afflictions *afflictions; /* NULL if no fault names the node. */
    struct disk *disk;
};

static inline struct station *world_station(const struct world *world, uint32_t node)
{
    return &world->stations[world->ranks == 1 ? node : node / world->ranks];
}

/* Whose draws they are. Adding a server does not change a trainer's. */
static inline uint32_t role_and_index(const struct cluster *cluster, uint32_t node)
{
    return (uint32_t)cluster_role(cluster, node) << INDEX_BITS | cluster_index(cluster, node);
}

static inline struct random station_random(const struct world *world, const struct station *station,
                                           enum random_purpose purpose, uint32_t topic)
{
    return random_stream(world->plan->scenario->seed, purpose, station->role_and_index, topic);
}

static inline int64_t station_draw(const struct station *station,
                                   const struct distribution *distribution, struct random *random)
{
    return distribution_draw(distribution, random, station->role_and_index % (1U << INDEX_BITS));
}

/* An event for the station itself, with its key set, and not yet scheduled. */
static inline struct event *station_event(struct world *world, struct station *station,
                                          enum event_class class, enum event_type type,
                                          int64_t time_ns)
{
    struct event *event = event_queue_take(&world->queue);
    event->key =
        (struct event_key){time_ns, event_order(class, station->id, station->events_made++)};
    event->node = station->id;
    event->type = (uint8_t)type;
    event->keeps_alive = false;
    event->is_delayed = false;
    return event;
}

/* Releases what the event owns, and recycles it. */
void world_discard(struct world *world, struct event *event);

static inline bool world_has_room_to_observe(const struct world *world)
{
    return world->observations.count < world->observations.capacity;
}

void world_make_room_to_observe(struct world *world);

/* Adds to the stream, whatever state the station is in. */
static inline void station_observe(struct world *world, const struct station *station,
                                   const struct observation *observation)
{
    if (!world_has_room_to_observe(world)) world_make_room_to_observe(world);
    struct observation *added = &world->observations.items[world->observations.count++];
    *added = *observation;
    added->time_ns = world->now_ns;
    added->node = station->id;
    if (observation->kind < OBS_LIFECYCLE_END) world->saw_lifecycle = true;
}

#define STATION_OBSERVE(world, station, ...) \
    station_observe((world), (station), &(struct observation){.kind = __VA_ARGS__})

/* host.c: what the node asks for, done now. */
void host_install(struct host *host);
void station_start_work(struct world *world, struct station *station, const struct work *work);

/* world.c */
void station_run(struct world *world, struct station *station, struct event *event);
void station_release_held(struct world *world, struct station *station);
/* Destroys the node, and all that waits for it. */
void station_shut_down(struct world *world, struct station *station);

/* network.c */
struct link *link_create(double bandwidth);
void network_send(struct world *world, struct station *station, const struct message *message);
/* Takes a message through the receiver's link and faults. False if it is not to be delivered now;
 * the event is then no longer the caller's. */
bool network_receive(struct world *world, struct station *station, struct event *event);
void network_trace(struct world *world, const struct station *station, enum observation_kind kind,
                   const struct message *message);
