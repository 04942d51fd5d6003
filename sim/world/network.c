/* A message's way from node to node. A transfer queues for the sender's link; one latency after
 * its first byte has left, it queues for the receiver's; it arrives when both have carried it.
 * Between racks, its first byte also waits half way for the two uplinks to take it on.
 * Messages with no size pass the queues, but not earlier messages between the same two nodes. */
#include "sim/world/faults.h"
#include "sim/world/link.h"
#include "src/base/fatal.h"

static bool is_from_all(const struct world *world, const struct message *message)
{
    return message->is_reply && world_message_spec(world, message)->is_reply_from_all;
}

static uint64_t bytes_from_sender(const struct world *world, const struct message *message)
{
    return is_from_all(world, message) ? 0 : message->wire_bytes;
}

static bool passes_uplinks(const struct world *world, const struct message *message)
{
    const struct racks *racks = &world->plan->scenario->racks;
    if (!racks->uplinks || world_is_out_of_band(world, message)) return false;
    return is_from_all(world, message) ? message->far_share > 0
                                       : racks_separate(racks, message->from, message->to);
}

/* On the uplink of the sender's rack, or coming in on that of the receiver's. */
static uint64_t bytes_on_uplink(const struct world *world, const struct message *message,
                                enum direction direction)
{
    if (!is_from_all(world, message)) return message->wire_bytes;
    /* In a collective, a rack sends as much as it receives, so one direction stands for both. */
    return direction == DIRECTION_IN ? (uint64_t)((double)message->wire_bytes * message->far_share)
                                     : 0;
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
    /* The engine's windows rely on it. */
    ASSERT(event->key.time_ns >= time_add(world->now_ns, world->lookahead_ns));
    if (world->ranks == 1 || world_rank_of(world, event->node) == world->rank)
        world_schedule(world, event);
    else
        export(world, event);
}

static void set_off(struct world *world, struct event *event)
{
    world_vitalize(world, event);
    if (passes_uplinks(world, &event->message)) {
        event->type = EVENT_UPLINK;
        event->node = SWITCH_NODE;
        event->key.time_ns -= world->lookahead_ns;
    }
    post(world, event);
}

int64_t network_draw_latency(struct world *world, struct machine *machine)
{
    if (!world->random_latency) return world->least_latency_ns;
    struct random random = machine_random(world, machine, RANDOM_LATENCY, 0);
    random.counter = machine->latency_draws++;
    const int64_t latency_ns = machine_draw(machine, world->random_latency, &random);
    return MAX(latency_ns, world->least_latency_ns);
}

/* Of requests that leave at one moment, each rack hears its own first, and then the others in turn.
 * Otherwise all servers would answer rack:0 first, and its uplink alone would be busy. */
static int64_t rack_skew_ns(const struct world *world, const struct message *message)
{
    const struct racks *racks = &world->plan->scenario->racks;
    if (!racks->of_node || message->is_reply) return 0;
    const uint32_t distance =
        (racks->of_node[message->from] + racks->count - racks->of_node[message->to]) % racks->count;
    return distance % MICROSECOND;
}

/* Gives the event its time, and posts it. */
static void route(struct world *world, struct machine *machine, struct event *event)
{
    int64_t leaves_ns = world->now_ns;
    if (machine->link) {
        event->type = EVENT_FIRST_BYTE;
        leaves_ns = link_occupy(world, machine, machine->link, DIRECTION_OUT,
                                bytes_from_sender(world, &event->message));
    }
    event->key.time_ns = time_add(leaves_ns, network_draw_latency(world, machine));
    if (machine->link)
        event->key.time_ns = time_add(event->key.time_ns, rack_skew_ns(world, &event->message));
    if (machine->link || world->random_latency) link_keep_order(world, event, STAGE_SENDER);
    if (world->traces_messages) network_trace(world, machine, OBS_SENT, &event->message);
    if (!machine->node_faults) {
        set_off(world, event);
        return;
    }
    for (struct event *next = faults_strike(world, machine, event, DIRECTION_OUT);
         (event = next);) {
        next = event->next;
        set_off(world, event);
    }
}

static inline struct event *wrap(struct world *world, struct machine *machine,
                                 const struct message *message)
{
    struct event *event = machine_event(world, machine, CLASS_MESSAGE, EVENT_ARRIVAL,
                                        time_add(world->now_ns, world->least_latency_ns));
    event->node = message->to;
    event->vitality = world->vitality;
    event->is_background = message->is_repeat || world_is_out_of_band(world, message);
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

static void queue_for_uplink(struct world *world, struct event *event, enum direction direction)
{
    const struct message *message = &event->message;
    const bool is_out = direction == DIRECTION_OUT;
    const uint32_t rack =
        racks_of(&world->plan->scenario->racks, is_out ? message->from : message->to);
    event->key.time_ns =
        link_occupy(world, world_machine(world, SWITCH_NODE), &world->uplinks[rack], direction,
                    bytes_on_uplink(world, message, direction));
    link_keep_order(world, event, is_out ? STAGE_UPLINK : STAGE_DOWNLINK);
    if (event->key.time_ns - world->now_ns >= world->long_wait_ns) event->vitality = VITALITY_LONG;
}

void network_switch(struct world *world, struct event *event)
{
    if (event->type == EVENT_UPLINK) {
        event->type = EVENT_DOWNLINK;
        queue_for_uplink(world, event, DIRECTION_OUT);
        if (event->key.time_ns > world->now_ns) {
            world_schedule(world, event);
            return;
        }
    }
    queue_for_uplink(world, event, DIRECTION_IN);
    event->type = EVENT_FIRST_BYTE;
    event->node = event->message.to;
    event->key.time_ns = time_add(event->key.time_ns, world->lookahead_ns);
    post(world, event);
}

/* From its first byte's coming to its last's, which the slowest link on the way decides. */
static int64_t feeding_time(const struct world *world, const struct message *message)
{
    int64_t ns = carrying_time(plan_node_setup(world->plan, message->from).bandwidth,
                               bytes_from_sender(world, message));
    if (!passes_uplinks(world, message)) return ns;
    const struct racks *racks = &world->plan->scenario->racks;
    ns = MAX(ns, carrying_time(racks->uplinks[racks_of(racks, message->from)],
                               bytes_on_uplink(world, message, DIRECTION_OUT)));
    return MAX(ns, carrying_time(racks->uplinks[racks_of(racks, message->to)],
                                 bytes_on_uplink(world, message, DIRECTION_IN)));
}

static void carry_in(struct world *world, struct machine *machine, struct event *event)
{
    const uint64_t bytes = event->message.wire_bytes;
    event->key.time_ns = world->now_ns;
    if (bytes > 0) {
        const int64_t start_ns = link_occupy(world, machine, machine->link, DIRECTION_IN, bytes);
        event->key.time_ns = MAX(time_add(start_ns, carrying_time(machine->link->bandwidth, bytes)),
                                 time_add(world->now_ns, feeding_time(world, &event->message)));
    }
    link_keep_order(world, event, STAGE_RECEIVER);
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
