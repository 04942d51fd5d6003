/* A message's way from node to node. A transfer queues for the sender's link; one latency after
 * its first byte has left, it queues for the receiver's; it arrives when both have carried it.
 * Messages with no size pass the queues, but not earlier messages between the same two nodes. */
#include "sim/world/faults.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"

struct link {
    double bandwidth;   /* 0 for no limit. */
    int64_t free_ns[2]; /* By enum direction. */
};

struct link *link_create(double bandwidth)
{
    struct link *link = NEW(struct link);
    link->bandwidth = bandwidth;
    return link;
}

static int64_t carrying_time(double bandwidth, uint64_t bytes)
{
    return bandwidth > 0 ? time_from_double((double)bytes * (double)SECOND / bandwidth) : 0;
}

/* Returns when the link starts on the message. */
static int64_t occupy(struct world *world, struct machine *machine, enum direction direction,
                      uint64_t bytes)
{
    const int64_t duration_ns = carrying_time(machine->link->bandwidth, bytes);
    if (duration_ns == 0) return world->now_ns;
    int64_t *free_ns = &machine->link->free_ns[direction];
    const int64_t start_ns = MAX(world->now_ns, *free_ns);
    *free_ns = time_add(start_ns, duration_ns);
    MACHINE_OBSERVE(world, machine, OBS_CARRIED, .duration_ns = duration_ns,
                    .is_incoming = direction == DIRECTION_IN);
    return start_ns;
}

/* When the last message from one node to another reaches that side of the network. */
static int64_t *last_arrival(struct world *world, uint32_t from, uint32_t to, enum direction side)
{
    const uint32_t hub = MIN(from, to);
    if (hub >= world->workload->hubs)
        return id_map_at(&world->last_arrivals, (uint64_t)from << 32 | to << 1 | side);
    /* A hub talks to nearly everyone, so its pairs get a plain array. */
    int64_t **arrivals = &world->hub_arrivals[(size_t)hub << 1 | side];
    if (!*arrivals)
        *arrivals = NEW_ARRAY(int64_t, 2 * (size_t)cluster_size(&world->workload->cluster));
    return &(*arrivals)[(size_t)MAX(from, to) << 1 | (from == hub)];
}

static bool is_out_of_band(const struct world *world, const struct message *message)
{
    return world->out_of_band_kinds >> message->kind & 1;
}

static uint64_t bytes_from_sender(const struct world *world, const struct message *message)
{
    const bool is_from_all =
        message->is_reply && world_message_spec(world, message)->is_reply_from_all;
    return is_from_all ? 0 : message->wire_bytes;
}

static void keep_order(struct world *world, struct event *event, enum direction side)
{
    if (is_out_of_band(world, &event->message)) return;
    int64_t *last_ns = last_arrival(world, event->message.from, event->message.to, side);
    event->key.time_ns = *last_ns = MAX(*last_ns, event->key.time_ns);
}

void network_observe(struct world *world, const struct machine *machine,
                     const struct message *message, struct observation observation)
{
    observation.is_incoming = message->to == machine->id;
    observation.peer = observation.is_incoming ? message->from : message->to;
    observation.message_type = (uint8_t)message_type(message);
    observation.step = message->step;
    observation.sequence = message->sequence;
    machine_observe(world, machine, &observation);
}

void network_trace(struct world *world, const struct machine *machine, enum observation_kind kind,
                   const struct message *message)
{
    network_observe(
        world, machine, message,
        (struct observation){.kind = (uint8_t)kind, .bytes = (int64_t)message->wire_bytes});
}

OUT_OF_LINE static void export(struct world *world, struct event *event)
{
    world->exported_messages++;
    world->hooks->export_message(world, event);
    world_discard(world, event);
}

static inline void post(struct world *world, struct event *event)
{
    world_vitalize(world, event);
    /* The engine's windows rely on it. */
    ASSERT(event->key.time_ns >= time_add(world->now_ns, world->lookahead_ns));
    if (world->ranks == 1 || world_rank_of(world, event->node) == world->rank)
        world_schedule(world, event);
    else
        export(world, event);
}

static int64_t draw_latency(struct world *world, struct machine *machine)
{
    if (!world->random_latency) return world->lookahead_ns;
    struct random random = machine_random(world, machine, RANDOM_LATENCY, 0);
    random.counter = machine->latency_draws++;
    const int64_t latency_ns = machine_draw(machine, world->random_latency, &random);
    return MAX(latency_ns, world->lookahead_ns);
}

/* Gives the event its time, and posts it. */
static void route(struct world *world, struct machine *machine, struct event *event)
{
    int64_t leaves_ns = world->now_ns;
    if (machine->link) {
        event->type = EVENT_FIRST_BYTE;
        leaves_ns =
            occupy(world, machine, DIRECTION_OUT, bytes_from_sender(world, &event->message));
    }
    event->key.time_ns = time_add(leaves_ns, draw_latency(world, machine));
    if (machine->link || world->random_latency) keep_order(world, event, DIRECTION_OUT);
    if (world->traces_messages) network_trace(world, machine, OBS_SENT, &event->message);
    if (!machine->node_faults) {
        post(world, event);
        return;
    }
    for (struct event *next = faults_strike(world, machine, event, DIRECTION_OUT);
         (event = next);) {
        next = event->next;
        post(world, event);
    }
}

static inline struct event *wrap(struct world *world, struct machine *machine,
                                 const struct message *message)
{
    struct event *event = machine_event(world, machine, CLASS_MESSAGE, EVENT_ARRIVAL,
                                        time_add(world->now_ns, world->lookahead_ns));
    event->node = message->to;
    event->vitality = world->vitality;
    event->is_background = message->is_repeat || is_out_of_band(world, message);
    event->message = *message;
    payload_retain(message->payload);
    world->messages++;
    return event;
}

OUT_OF_LINE static void send_any(struct world *world, struct machine *machine,
                                 const struct message *message)
{
    route(world, machine, wrap(world, machine, message));
}

void network_send(struct world *world, struct machine *machine, const struct message *message)
{
    /* With an event at hand, the plain way makes no call that it must return from. */
    if (machine->sends_plainly && world->queue.spare)
        world_schedule(world, wrap(world, machine, message));
    else
        send_any(world, machine, message);
}

static void carry_in(struct world *world, struct machine *machine, struct event *event)
{
    const uint64_t bytes = event->message.wire_bytes;
    event->key.time_ns = world->now_ns;
    if (bytes > 0) {
        const double sender = plan_node_setup(world->plan, event->message.from).bandwidth;
        const int64_t start_ns = occupy(world, machine, DIRECTION_IN, bytes);
        event->key.time_ns =
            MAX(time_add(start_ns, carrying_time(machine->link->bandwidth, bytes)),
                time_add(world->now_ns,
                         carrying_time(sender, bytes_from_sender(world, &event->message))));
    }
    if (!event->is_delayed) keep_order(world, event, DIRECTION_IN);
    world_vitalize(world, event);
}

bool network_receive(struct world *world, struct machine *machine, struct event *event)
{
    /* Going back into the queue, even for no time, keeps ties in the order of sending. */
    if (event->type == EVENT_FIRST_BYTE) {
        event->type = EVENT_ARRIVAL;
        carry_in(world, machine, event);
        world_schedule(world, event);
        return false;
    }
    const bool meets_faults = event->type == EVENT_ARRIVAL && machine->node_faults;
    event->type = EVENT_DELIVERY;
    if (!meets_faults) return true;
    struct event *next = faults_strike(world, machine, event, DIRECTION_IN);
    if (next == event && !event->next && event->key.time_ns <= world->now_ns) return true;
    while ((event = next)) {
        next = event->next;
        world_schedule(world, event);
    }
    return false;
}
