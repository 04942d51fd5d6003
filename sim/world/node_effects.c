/* What the faults of nodes do: crash, pause, slow and leave. */
#include "sim/world/faults.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <string.h>

static void drop_action(const struct action *action)
{
    if (action->kind == ACTION_SEND) payload_release(action->message.payload);
    if (action->kind == ACTION_WORK && action->work.task)
        action->work.task->destroy(action->work.task);
    if (action->kind == ACTION_OBSERVE) observation_release(&action->observation);
}

void faults_drop_deferred(struct node_faults *all)
{
    while (all->deferred.count > 0) drop_action(&all->deferred.items[--all->deferred.count]);
}

void faults_defer(struct machine *machine, struct action action)
{
    if (action.kind == ACTION_SEND) payload_retain(action.message.payload);
    if (machine->state == MACHINE_UP)
        VECTOR_PUSH(machine->node_faults->deferred, action);
    else
        drop_action(&action);
}

/* A crash of a node that is down starts its wait for the restart again. One before the first start
 * only puts that start off: nobody could learn of lost messages from a node that has no past. */
void faults_complete_crash(struct world *world, struct machine *machine)
{
    struct node_faults *all = machine->node_faults;
    const struct node_fault *killer = all->killer;
    ASSERT(machine->state == MACHINE_DYING && killer);
    const bool is_gone = !machine->node && all->starts_ns == NEVER;
    all->killer = NULL;
    faults_drop_deferred(all);
    if (machine->node) {
        machine->state = MACHINE_UP;
        world_dump_state(world, machine->id, world->now_ns);
        if (machine->node->type->crash) machine->node->type->crash(machine->node);
        machine->incarnation++;
    }
    machine->step = 0;
    all->busy_until_ns = 0;
    all->must_leave = all->has_left;
    all->starts_ns = is_gone ? NEVER
                             : MAX(all->first_start_ns,
                                   time_add(world->now_ns, killer->schedule.restart_after_ns));
    if (machine->incarnation == 0 && all->starts_ns != NEVER) {
        machine->state = MACHINE_DUE;
        machine->is_paused = false;
    } else {
        machine_shut_down(world, machine);
    }
    faults_schedule(world, machine, EVENT_START, killer, all->starts_ns);
    world->liveness.churn += CHURN_PER_RESTART;
    world->liveness.active_ns = world->now_ns;
    MACHINE_OBSERVE(world, machine, OBS_CRASHED, .fault = killer->number,
                    .until_ns = all->starts_ns, .incarnation = machine->incarnation);
}

static void pause_node(struct world *world, struct machine *machine, struct node_fault *node_fault)
{
    struct node_faults *all = machine->node_faults;
    const int64_t until_ns = time_add(world->now_ns, node_fault->schedule.lasts_ns);
    if (machine->is_paused && until_ns <= all->resumes_ns) return;
    if (!machine->is_paused) all->paused_since_ns = world->now_ns;
    machine->is_paused = true;
    all->resumes_ns = until_ns;
    faults_schedule(world, machine, EVENT_RESUME, node_fault, until_ns);
    /* If the node is in the middle of an event, the rest of it happens after the pause. */
    if (until_ns != NEVER) world->host.now_ns = until_ns;
    world->liveness.active_ns = world->now_ns;
    MACHINE_OBSERVE(world, machine, OBS_PAUSED, .fault = node_fault->number, .until_ns = until_ns);
}

void faults_resume(struct world *world, struct machine *machine)
{
    struct node_faults *all = machine->node_faults;
    if (!machine->is_paused || world->now_ns < all->resumes_ns) return;
    machine->is_paused = false;
    all->frozen_ns += world->now_ns - all->paused_since_ns;
    MACHINE_OBSERVE(world, machine, OBS_RESUMED);

    /* Through the host again, since any of these can be the moment of another fault. */
    struct action *actions = all->deferred.items;
    const size_t count = all->deferred.count;
    memset(&all->deferred, 0, sizeof all->deferred);
    struct host *host = &world->host;
    for (size_t i = 0; i < count; i++) {
        if (actions[i].kind == ACTION_WORK) host->start_work(host, &actions[i].work);
        if (actions[i].kind == ACTION_OBSERVE) host->observe(host, &actions[i].observation);
        if (actions[i].kind != ACTION_SEND) continue;
        host->send(host, &actions[i].message);
        payload_release(actions[i].message.payload);
    }
    free(actions);
    faults_after_event(world, machine);
    machine_release_held(world, machine);
}

static bool can_pause(const struct machine *machine)
{
    return machine->state == MACHINE_UP || machine->state == MACHINE_DUE;
}

static bool can_crash(const struct machine *machine)
{
    const bool is_due_back =
        machine->state == MACHINE_DOWN && machine->node_faults->starts_ns != NEVER;
    return can_pause(machine) || is_due_back;
}

/* The node may be in the middle of an event, so it is destroyed after that. */
static void crash(struct world *world, struct machine *machine, struct node_fault *node_fault)
{
    (void)world;
    machine->state = MACHINE_DYING;
    machine->node_faults->killer = node_fault;
}

static void leave(struct world *world, struct machine *machine, struct node_fault *node_fault)
{
    (void)world, (void)node_fault;
    machine->node_faults->has_left = machine->node_faults->must_leave = true;
}

static double factor_of(const struct fault *fault)
{
    return fault->factor;
}

const struct fault_effect crash_effect = {.can_begin = can_crash, .begin = crash};
const struct fault_effect pause_effect = {.can_begin = can_pause, .begin = pause_node};
const struct fault_effect slow_effect = {.stretch = factor_of};
const struct fault_effect leave_effect = {.begin = leave};
