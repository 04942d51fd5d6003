#include "sim/world/faults.h"
#include "sim/world/link.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"

enum { OBSERVATION_BATCH = 256 };

void world_make_room_to_observe(struct world *world)
{
    if (world->hooks->drain) world->hooks->drain(world);
    VECTOR_RESERVE(world->observations, MAX(OBSERVATION_BATCH, world->observations.count + 1));
}

void world_discard(struct world *world, struct event *event)
{
    if (event_is_message(event)) payload_release(event->message.payload);
    if (event->type == EVENT_WORK && event->work.task) event->work.task->destroy(event->work.task);
    event_queue_recycle(&world->queue, event);
}

static void start(struct world *world, struct machine *machine)
{
    machine->state = MACHINE_UP;
    machine->is_fault_free = !machine->node_faults;
    machine->sends_plainly = machine->is_fault_free && world->ranks == 1 && !machine->link &&
                             !world->random_latency && !world->traces_messages;
    machine->node = world->workload->create_node(
        world->workload, (struct node){.host = &world->host,
                                       .job = world->workload->job,
                                       .id = machine->id,
                                       .incarnation = machine->incarnation});
    MACHINE_OBSERVE(world, machine, OBS_STARTED, .incarnation = machine->incarnation);
    machine->node->type->start(machine->node);
}

static void wake(struct machine *machine, const struct event *event)
{
    if (event->key.time_ns != machine->wake_ns) return;
    machine->wake_ns = machine->later_wake_ns;
    machine->later_wake_ns = NEVER;
    machine->node->type->wake(machine->node);
}

/* False if a pause has put the end off, and the event is back in the queue. */
static bool finish_work(struct world *world, struct machine *machine, struct event *event)
{
    if (event->work.incarnation != machine->incarnation) return true;
    const int64_t frozen_ns = faults_frozen_ns(machine);
    event->key.time_ns = time_add(event->key.time_ns, frozen_ns - event->work.frozen_ns);
    event->work.frozen_ns = frozen_ns;
    if (event->key.time_ns > world->now_ns) {
        world_schedule(world, event);
        return false;
    }
    struct task *task = event->work.task;
    if (task && !world->hooks->run_task) task->run(task);
    world->liveness.active_ns = world->now_ns;
    machine->node->type->work_done(machine->node, event->work.token, task);
    return true;
}

static void hand_over(struct world *world, struct machine *machine, const struct message *message)
{
    if (world->traces_messages) network_trace(world, machine, OBS_DELIVERED, message);
    world->liveness.active_ns = world->now_ns;
    machine->node->type->receive(machine->node, message);
}

/* False if a fault has frozen the node first, and the event waits for it. */
static bool deliver(struct world *world, struct machine *machine, struct event *event)
{
    if (machine->node_faults) {
        faults_before_message(world, machine, &event->message);
        if (machine->is_paused) {
            event->next = machine->held;
            machine->held = event;
            return false;
        }
        if (machine->state != MACHINE_UP) return true;
    }
    hand_over(world, machine, &event->message);
    return true;
}

void machine_run(struct world *world, struct machine *machine, struct event *event)
{
    const bool is_start = event->type == EVENT_START;
    if (machine->is_paused || (machine->state == MACHINE_DUE && !is_start)) {
        event->next = machine->held;
        machine->held = event;
        return;
    }
    if (is_start ? !faults_may_start(world, machine) : machine->state != MACHINE_UP) {
        world_discard(world, event);
        return;
    }
    world->current = machine;
    world->host.now_ns = world->now_ns;
    bool is_over = true;
    if (event->type == EVENT_DELIVERY)
        is_over = deliver(world, machine, event);
    else if (event->type == EVENT_WORK)
        is_over = finish_work(world, machine, event);
    else if (event->type == EVENT_WAKE)
        wake(machine, event);
    else
        start(world, machine);
    if (is_over) world_discard(world, event);
    if (machine->node_faults) faults_after_event(world, machine);
    if (is_start) machine_release_held(world, machine);
}

/* Wakes go last, so that a node hears what came in time before it acts on a deadline. */
void machine_release_held(struct world *world, struct machine *machine)
{
    struct event *lists[2] = {NULL, NULL};
    while (machine->held) {
        struct event *event = machine->held;
        struct event **list = &lists[event->type == EVENT_WAKE];
        machine->held = event->next;
        event->next = *list;
        *list = event;
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        while (lists[i]) {
            struct event *event = lists[i];
            lists[i] = event->next;
            machine_run(world, machine, event);
        }
}

static struct event *pop(struct world *world)
{
    struct event *event = event_queue_pop(&world->queue);
    world->liveness.pending -= event_keeps_alive(event);
    return event;
}

OUT_OF_LINE static void run_any(struct world *world, struct machine *machine, struct event *event)
{
    if (event->type == EVENT_FAULT_BEGIN || event->type == EVENT_FAULT_END ||
        event->type == EVENT_RESUME) {
        faults_run(world, machine, event);
        event_queue_recycle(&world->queue, event);
    } else if (event_is_between_racks(event)) {
        network_switch(world, event);
    } else if (!event_is_message(event) || network_receive(world, machine, event)) {
        machine_run(world, machine, event);
    }
}

void world_run_next(struct world *world, int64_t now_ns)
{
    struct event *event = pop(world);
    struct machine *machine = world_machine(world, event->node);
    ASSERT(now_ns >= world->now_ns);
    world->now_ns = now_ns;
    world->vitality = machine_vitality(machine);
    const uint8_t least = MIN(world->vitality, event->vitality);
    if ((least == VITALITY_PROGRESS || event->vitality == VITALITY_LONG) && !event->is_background)
        world->liveness.progress_ns = now_ns;
    /* The answer to a message that is sent in vain is in vain too. */
    if (event_is_message(event)) world->vitality = least;
    if (event->type != EVENT_ARRIVAL || !machine->is_fault_free) {
        run_any(world, machine, event);
        return;
    }
    world->current = machine;
    world->host.now_ns = world->now_ns;
    hand_over(world, machine, &event->message);
    payload_release(event->message.payload);
    event_queue_recycle(&world->queue, event);
}

__attribute__((flatten)) uint64_t world_run_before(struct world *world, int64_t end_ns)
{
    uint64_t count = 0;
    for (int64_t next_ns; (next_ns = world_next_time(world)) < end_ns; count++)
        world_run_next(world, next_ns);
    return count;
}

void world_skip_next(struct world *world)
{
    world_discard(world, pop(world));
}

void world_dump_state(struct world *world, uint32_t node, int64_t now_ns)
{
    struct machine *machine = world_machine(world, node);
    if (!machine->node) return;
    world->now_ns = world->host.now_ns = now_ns;
    world->current = machine;
    machine->is_paused = false;
    if (machine->node->type->dump_state) machine->node->type->dump_state(machine->node);
}

void world_begin(struct world *world)
{
    const struct scenario *scenario = world->plan->scenario;
    const struct workload *workload = world->workload = &world->plan->workload;
    const struct cluster *cluster = &workload->cluster;
    const uint32_t nodes = cluster_size(cluster);

    host_install(&world->host);
    world->least_latency_ns = world->plan->least_latency_ns;
    world->lookahead_ns = world->plan->lookahead_ns;
    world->long_wait_ns = scenario->stall_limit_ns / 2;
    if (scenario->latency.kind != DISTRIBUTION_CONSTANT) world->random_latency = &scenario->latency;

    for (unsigned kind = 0; kind < workload->protocol->kinds; kind++)
        world->out_of_band_kinds |= (uint32_t)workload->protocol->messages[kind].is_out_of_band
                                    << kind;
    world->machine_count = (nodes + world->ranks - 1 - world->rank) / world->ranks;
    world->machines = NEW_ARRAY(struct machine, world->machine_count);
    for (uint32_t i = 0; i < world->machine_count; i++) {
        struct machine *machine = &world->machines[i];
        machine->id = i * world->ranks + world->rank;
        machine->random_owner = cluster_random_owner(cluster, machine->id);
        const struct node_setup setup = plan_node_setup(world->plan, machine->id);
        machine->state = MACHINE_DUE;
        machine->wake_ns = machine->later_wake_ns = NEVER;
        machine->work = setup.work;

        if (world->has_faults) faults_attach(world, machine, setup.start_ns);
        if (setup.start_ns == NEVER) continue;
        struct event *event =
            machine_event(world, machine, CLASS_WORK, EVENT_START, setup.start_ns);
        event->vitality = VITALITY_PROGRESS;
        world_schedule(world, event);
    }
    links_create(world);
}

void world_free(struct world *world)
{
    while (world->queue.earliest) world_skip_next(world);
    for (uint32_t i = 0; i < world->machine_count; i++) {
        struct machine *machine = &world->machines[i];
        machine_shut_down(world, machine);
        faults_detach(machine);
        if (machine->disk) world->workload->destroy_disk(machine->disk);
    }
    links_free(world);
    for (size_t i = 0; i < world->observations.count; i++)
        observation_release(&world->observations.items[i]);
    free(world->observations.items);
    free(world->machines);

    event_queue_free(&world->queue);
}

void machine_shut_down(struct world *world, struct machine *machine)
{
    world->current = machine;
    machine->state = MACHINE_DYING;
    machine->is_fault_free = machine->sends_plainly = false;
    if (machine->node) machine->node->type->destroy(machine->node);
    machine->node = NULL;
    machine->state = MACHINE_DOWN;
    machine->is_paused = false;
    machine->wake_ns = machine->later_wake_ns = NEVER;
    while (machine->held) {
        struct event *event = machine->held;
        machine->held = event->next;
        world_discard(world, event);
    }
}
