/* What the faults of messages do: delay, drop, duplicate, partition and reset. */
#include "sim/world/faults.h"

#include "src/base/duration.h"

enum { COPIES_MAX = 16 };

static struct event **hold_until(struct world *world, const struct machine *machine,
                                 const struct node_fault *node_fault, struct event *event,
                                 int64_t until_ns)
{
    event->key.time_ns = until_ns;
    event->is_delayed = true;
    network_observe(world, machine, &event->message,
                    (struct observation){
                        .kind = OBS_DELAYED, .fault = node_fault->number, .until_ns = until_ns});
    return &event->next;
}

static struct event **delay(struct world *world, struct machine *machine,
                            struct node_fault *node_fault, struct event **link)
{
    const int64_t delay_ns = fault_schedule_draw_delay(&node_fault->schedule);
    return hold_until(world, machine, node_fault, *link, time_add((*link)->key.time_ns, delay_ns));
}

static struct event **drop(struct world *world, struct machine *machine,
                           struct node_fault *node_fault, struct event **link)
{
    struct event *event = *link;
    network_observe(world, machine, &event->message,
                    (struct observation){.kind = OBS_DROPPED, .fault = node_fault->number});
    *link = event->next;
    world_discard(world, event);
    return link;
}

static struct event **duplicate(struct world *world, struct machine *machine,
                                struct node_fault *node_fault, struct event **link)
{
    struct event *event = *link;
    struct event *copy = event_queue_take(&world->queue);
    *copy = *event;
    copy->key.order = event_order(CLASS_MESSAGE, machine->id, machine->events_made++);
    payload_retain(copy->message.payload);
    event->next = copy;
    network_observe(world, machine, &event->message,
                    (struct observation){.kind = OBS_DUPLICATED, .fault = node_fault->number});
    return &copy->next;
}

static struct event **partition(struct world *world, struct machine *machine,
                                struct node_fault *node_fault, struct event **link)
{
    if (!world->workload->retransmits || node_fault->ends_ns == NEVER)
        return drop(world, machine, node_fault, link);
    const int64_t travel_ns = (*link)->key.time_ns - world->now_ns;
    return hold_until(world, machine, node_fault, *link, time_add(node_fault->ends_ns, travel_ns));
}

/* The message becomes the news, for whoever made the call, that it has failed. */
static struct event **reset(struct world *world, struct machine *machine,
                            struct node_fault *node_fault, struct event **link)
{
    struct event *event = *link;
    struct message *message = &event->message;
    struct message news = message_reply(message, STATUS_RESET);
    if (message->is_reply) news.from = message->from, news.to = message->to;
    const bool has_caller = world_message_spec(world, message)->reply_name != NULL;
    const bool must_travel_back = !message->is_reply && message->to == machine->id;
    if (has_caller && must_travel_back) network_send(world, machine, &news);
    if (!has_caller || must_travel_back) return drop(world, machine, node_fault, link);
    network_observe(world, machine, message,
                    (struct observation){.kind = OBS_DROPPED, .fault = node_fault->number});
    payload_release(message->payload);
    *message = news;
    event->node = news.to;
    return &event->next;
}

const struct fault_effect reset_effect = {.strike = reset};
const struct fault_effect delay_effect = {.strike = delay};
const struct fault_effect drop_effect = {.strike = drop};
const struct fault_effect duplicate_effect = {.strike = duplicate, .makes_copies = true};
const struct fault_effect partition_effect = {.strike = partition};

static bool concerns(const struct node_fault *node_fault, const struct message *message,
                     enum direction direction)
{
    const struct fault *fault = node_fault->fault;
    const uint32_t peer = direction == DIRECTION_OUT ? message->to : message->from;
    return node_fault->is_active && fault_acts_on_messages(fault) &&
           message->status != STATUS_RESET &&
           (fault->direction == direction || fault->direction == DIRECTION_BOTH) &&
           (fault->messages >> message_type(message) & 1) &&
           (fault->peers.count == 0 || node_set_has(&fault->peers, peer));
}

/* Copies are made first, wherever their fault stands in the file, so that each can be dropped or
 * delayed alone. */
struct event *faults_strike(struct world *world, struct machine *machine, struct event *event,
                            enum direction direction)
{
    event->next = NULL;
    uint32_t copies = 1;
    for (int pass = 0; pass < 2; pass++)
        for (uint32_t i = 0; i < machine->node_faults->count && event; i++) {
            struct node_fault *node_fault = &machine->node_faults->list[i];
            const struct fault_effect *effect = FAULT_EFFECTS[node_fault->fault->kind];
            if (effect->makes_copies != (pass == 0) ||
                !concerns(node_fault, &event->message, direction))
                continue;
            for (struct event **link = &event;
                 *link && !(effect->makes_copies && copies == COPIES_MAX);) {
                const bool hits = fault_schedule_hits(&node_fault->schedule);
                copies += hits && effect->makes_copies;
                link = hits ? effect->strike(world, machine, node_fault, link) : &(*link)->next;
            }
        }
    return event;
}
