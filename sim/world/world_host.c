/* The host interface as the world provides it. A fault can strike in the middle of an event: what
 * the node does after a crash is dropped, and what it does after a pause waits for the resume. */
#include "sim/world/faults.h"
#include "src/base/duration.h"

static struct world *world_of(struct host *host)
{
    return OWNER(host, struct world, host);
}

OUT_OF_LINE static void send_under_faults(struct world *world, struct machine *machine,
                                          const struct message *message)
{
    if (machine->node_faults) faults_before_message(world, machine, message);
    if (machine_acts_freely(machine))
        network_send(world, machine, message);
    else
        faults_defer(machine, (struct action){ACTION_SEND, .message = *message});
}

static void send(struct host *host, const struct message *message)
{
    struct world *world = world_of(host);
    if (world->current->is_fault_free)
        network_send(world, world->current, message);
    else
        send_under_faults(world, world->current, message);
}

OUT_OF_LINE static void wake_sooner(struct world *world, struct machine *machine, int64_t at_ns)
{
    at_ns = MAX(at_ns, world->now_ns);
    if (at_ns == machine->wake_ns) return;
    machine->later_wake_ns = machine->wake_ns;
    machine->wake_ns = at_ns;
    world_schedule(world, machine_event(world, machine, CLASS_WAKE, EVENT_WAKE, at_ns));
}

static void wake_by(struct host *host, int64_t at_ns)
{
    struct world *world = world_of(host);
    if (at_ns < world->current->wake_ns) wake_sooner(world, world->current, at_ns);
}

static int64_t stretch(struct host *host, int64_t ns)
{
    struct machine *machine = world_of(host)->current;
    const double factor = machine->node_faults ? faults_slowdown(machine) : 1;
    return factor == 1 ? ns : time_from_double((double)ns * factor);
}

static int64_t draw(struct host *host, enum duration_kind kind)
{
    struct world *world = world_of(host);
    struct machine *machine = world->current;
    const struct distribution *distribution = kind == DURATION_COMPUTE || kind == DURATION_UPDATE
                                                  ? machine->work
                                                  : &world->plan->scenario->durations[kind];
    int64_t ns = distribution->shift_ns;
    if (distribution->kind != DISTRIBUTION_CONSTANT) {
        struct random random = machine_random(world, machine, RANDOM_DURATION, kind);
        random.counter = machine->draws[kind]++;
        ns = machine_draw(machine, distribution, &random);
    }
    host->unslowed_ns = ns;
    return kind == DURATION_WAKEUP ? ns : stretch(host, ns);
}

static int64_t draw_latency(struct host *host)
{
    return network_draw_latency(world_of(host), world_of(host)->current);
}

void machine_start_work(struct world *world, struct machine *machine, const struct work *work)
{
    struct event *event = machine_event(world, machine, CLASS_WORK, EVENT_WORK,
                                        time_add(world->now_ns, work->duration_ns));
    world_vitalize(world, event);
    if (machine->node_faults)
        machine->node_faults->busy_until_ns =
            MAX(machine->node_faults->busy_until_ns, event->key.time_ns);
    event->work.task = work->task;
    event->work.frozen_ns = faults_frozen_ns(machine);
    event->work.token = work->token;
    event->work.incarnation = machine->incarnation;
    const uint16_t slowed_by = machine->node_faults ? machine->node_faults->slowed_by : 0;
    MACHINE_OBSERVE(world, machine, OBS_WORKING, .work = (uint8_t)work->kind,
                    .until_ns = event->key.time_ns, .fault = slowed_by);
    if (work->task && world->hooks->run_task)
        world->hooks->run_task(world, event);
    else
        world_schedule(world, event);
}

static void start_work(struct host *host, const struct work *work)
{
    struct world *world = world_of(host);
    if (machine_acts_freely(world->current))
        machine_start_work(world, world->current, work);
    else
        faults_defer(world->current, (struct action){ACTION_WORK, .work = *work});
}

/* For a step, this is where the faults that wait for it begin. */
OUT_OF_LINE static void note(struct world *world, struct machine *machine,
                             const struct observation *observation)
{
    if (!machine_acts_freely(machine)) {
        faults_defer(machine, (struct action){ACTION_OBSERVE, .observation = *observation});
        return;
    }
    if (observation->kind == OBS_SNAPSHOT && observation->reason != SNAPSHOT_LAST &&
        !world->takes_snapshots) {
        payload_release(observation->payload);
        return;
    }
    machine_observe(world, machine, observation);
    if (observation_is(observation, ROUTINE_KINDS)) return;
    world->liveness.active_ns = world->now_ns;
    if (observation_is(observation,
                       OBS_BIT(OBS_JOINED) | OBS_BIT(OBS_EVICTED) | OBS_BIT(OBS_COPYING)))
        world->liveness.churn += CHURN_PER_RESTART;
    if (observation->kind == OBS_REJOINING) machine_count_repeat(world, machine);
    if (observation->kind != OBS_STEP) return;
    machine->step = observation->step;
    if (machine->step != machine->last_begun) {
        machine->last_begun = machine->step;
        machine->repeats = 0;
        world->vitality = VITALITY_PROGRESS;
        world->liveness.progress_ns = world->now_ns;
    }
    /* The other shards go on applying the pushes that server:0 turns away. */
    const uint32_t shard = cluster_shard(&world->workload->cluster, machine->id);
    if (machine->step > machine->furthest_step && (shard == 0 || shard == NO_NODE)) {
        machine->furthest_step = machine->step;
        world->liveness.advance_ns = world->now_ns;
    }
    if (machine->node_faults) faults_at_step(world, machine);
}

static void observe(struct host *host, const struct observation *observation)
{
    struct world *world = world_of(host);
    if (observation_is(observation, ROUTINE_KINDS) && world->current->is_fault_free &&
        world_has_room_to_observe(world))
        machine_observe(world, world->current, observation);
    else
        note(world, world->current, observation);
}

static uint32_t next_serial(struct host *host)
{
    return ++world_of(host)->current->serial;
}

static struct disk **disk(struct host *host)
{
    struct machine *machine = world_of(host)->current;
    return machine->state == MACHINE_UP ? &machine->disk : NULL;
}

static uint16_t take_pass_fault(struct host *host)
{
    struct node_faults *all = world_of(host)->current->node_faults;
    const uint16_t number = all ? all->strikes_pass : 0;
    if (all) all->strikes_pass = 0;
    return number;
}

void host_install(struct host *host)
{
    *host = (struct host){.send = send,
                          .wake_by = wake_by,
                          .draw = draw,
                          .draw_latency = draw_latency,
                          .stretch = stretch,
                          .start_work = start_work,
                          .observe = observe,
                          .next_serial = next_serial,
                          .disk = disk,
                          .take_pass_fault = take_pass_fault};
}
