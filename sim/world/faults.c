#include "sim/world/faults.h"

#include "src/base/duration.h"

#include <string.h>
#include <xxhash.h>

static void schedule(struct world *world, struct machine *machine, enum event_type type,
                     const struct node_fault *node_fault, int64_t at_ns)
{
    if (at_ns == NEVER) return;
    struct event *event =
        machine_event(world, machine, type == EVENT_START ? CLASS_WORK : CLASS_FAULT, type, at_ns);
    event->keeps_alive = type != EVENT_FAULT_BEGIN;
    event->fault = (uint32_t)(node_fault - machine->node_faults->list);
    world_schedule(world, event);
}

/* Draws are keyed by the fault's name, so that removing one fault leaves the others as they are. */
struct random world_fault_random(const struct scenario *scenario, const struct fault *fault,
                                 uint32_t node, enum fault_draw draw)
{
    char *name = text_lower(text_copy(fault->name));
    const uint32_t topic = (uint32_t)XXH3_64bits(name, strlen(name)) << 2;
    free(name);
    return random_stream(scenario->seed, RANDOM_FAULT, role_and_index(&scenario->job.cluster, node),
                         topic + draw);
}

static struct node_fault new_node_fault(const struct world *world, const struct machine *machine,
                                        const struct fault *fault)
{
    const struct scenario *scenario = world->plan->scenario;
    return (struct node_fault){
        .fault = fault,
        .number = (uint16_t)(fault - scenario->faults.items + 1),
        .next_step = fault->at.step,
        .chance = world_fault_random(scenario, fault, machine->id, DRAW_CHANCE),
        .intervals = world_fault_random(scenario, fault, machine->id, DRAW_INTERVAL),
        .delays = world_fault_random(scenario, fault, machine->id, DRAW_DELAY),
    };
}

void faults_attach(struct world *world, struct machine *machine, int64_t start_ns)
{
    const struct fault *faults = world->plan->scenario->faults.items;
    const size_t total = world->plan->scenario->faults.count;
    size_t count = 0;
    for (size_t i = 0; i < total; i++) count += node_set_has(&faults[i].nodes, machine->id);
    if (count == 0) return;
    struct node_faults *all = memory_zeroed(1, sizeof *all + count * sizeof(struct node_fault));
    machine->node_faults = all;
    all->first_start_ns = all->starts_ns = start_ns;
    for (size_t i = 0; i < total; i++) {
        if (!node_set_has(&faults[i].nodes, machine->id)) continue;
        struct node_fault *node_fault = &all->list[all->count++];
        *node_fault = new_node_fault(world, machine, &faults[i]);
        if (faults[i].at.kind == MOMENT_TIME)
            schedule(world, machine, EVENT_FAULT_BEGIN, node_fault, faults[i].at.time_ns);
    }
}

static void drop_action(const struct action *action)
{
    if (action->kind == ACTION_SEND) payload_release(action->message.payload);
    if (action->kind == ACTION_WORK && action->work.task)
        action->work.task->destroy(action->work.task);
    if (action->kind == ACTION_OBSERVE && action->observation.kind == OBS_SNAPSHOT)
        payload_release(action->observation.payload);
}

static void drop_deferred(struct node_faults *all)
{
    while (all->deferred.count > 0) drop_action(&all->deferred.items[--all->deferred.count]);
}

void faults_detach(struct machine *machine)
{
    if (!machine->node_faults) return;
    drop_deferred(machine->node_faults);
    free(machine->node_faults->deferred.items);
    free(machine->node_faults);
}

void faults_defer(struct machine *machine, struct action action)
{
    if (action.kind == ACTION_SEND) payload_retain(action.message.payload);
    if (machine->state == MACHINE_UP)
        VECTOR_PUSH(machine->node_faults->deferred, action);
    else
        drop_action(&action);
}

/* ---- What the faults do ---- */

/* A crash of a node that is down starts its wait for the restart again. One before the first start
 * only puts that start off: nobody could learn of lost messages from a node that has no past. */
static void complete_crash(struct world *world, struct machine *machine)
{
    struct node_faults *all = machine->node_faults;
    const struct node_fault *killer = all->killer;
    const bool is_gone = !machine->node && all->starts_ns == NEVER;
    all->killer = NULL;
    drop_deferred(all);
    if (machine->node) {
        machine->state = MACHINE_UP;
        world_dump_state(world, machine->id, world->now_ns);
        machine->incarnation++;
    }
    machine->step = 0;
    all->must_leave = all->has_left;
    all->starts_ns = is_gone ? NEVER
                             : MAX(all->first_start_ns,
                                   time_add(world->now_ns, killer->fault->restart_after_ns));
    if (machine->incarnation == 0 && all->starts_ns != NEVER) {
        machine->state = MACHINE_DUE;
        machine->is_paused = false;
    } else {
        machine_shut_down(world, machine);
    }
    schedule(world, machine, EVENT_START, killer, all->starts_ns);
    world->liveness.churn += CHURN_PER_RESTART;
    world->liveness.active_ns = world->now_ns;
    MACHINE_OBSERVE(world, machine, OBS_CRASHED, .fault = killer->number, .value = all->starts_ns,
                    .count = machine->incarnation);
}

static void pause_node(struct world *world, struct machine *machine,
                       const struct node_fault *node_fault)
{
    struct node_faults *all = machine->node_faults;
    const int64_t until_ns = time_add(world->now_ns, node_fault->fault->lasts.ns);
    if (machine->is_paused && until_ns <= all->resumes_ns) return;
    if (!machine->is_paused) all->paused_since_ns = world->now_ns;
    machine->is_paused = true;
    all->resumes_ns = until_ns;
    schedule(world, machine, EVENT_RESUME, node_fault, until_ns);
    /* If the node is in the middle of an event, the rest of it happens after the pause. */
    if (until_ns != NEVER) world->host.now_ns = until_ns;
    world->liveness.active_ns = world->now_ns;
    MACHINE_OBSERVE(world, machine, OBS_PAUSED, .fault = node_fault->number, .value = until_ns);
}

static void resume(struct world *world, struct machine *machine)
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

double faults_slowdown(struct machine *machine)
{
    double factor = 1;
    machine->node_faults->slowed_by = 0;
    for (uint32_t i = 0; i < machine->node_faults->count; i++) {
        const struct node_fault *node_fault = &machine->node_faults->list[i];
        if (!node_fault->is_active || node_fault->fault->kind != FAULT_SLOW) continue;
        factor *= node_fault->fault->factor;
        machine->node_faults->slowed_by = node_fault->number;
    }
    return factor;
}

/* ---- When they do it ---- */

bool node_fault_hits(struct node_fault *node_fault)
{
    const struct fault *fault = node_fault->fault;
    if (fault->count != COUNT_WORD && node_fault->hits >= fault->count) return false;
    if (fault->probability < 1 && random_unit(&node_fault->chance) >= fault->probability)
        return false;
    node_fault->hits++;
    return true;
}

static void plan_recurrence(struct world *world, struct machine *machine,
                            struct node_fault *node_fault)
{
    const struct fault *fault = node_fault->fault;
    node_fault->next_step = 0;
    if (fault->count != COUNT_WORD && node_fault->hits >= fault->count) return;
    if (fault->every.steps > 0) node_fault->next_step = MAX(machine->step, 1) + fault->every.steps;
    if (!fault->every.recurs) return;
    const int64_t interval_ns =
        machine_draw(machine, &fault->every.interval, &node_fault->intervals);
    world->liveness.churn++;
    schedule(world, machine, EVENT_FAULT_BEGIN, node_fault,
             time_add(world->now_ns, MAX(1, interval_ns)));
}

static void activate(struct world *world, struct machine *machine, struct node_fault *node_fault)
{
    const struct period lasts = node_fault->fault->lasts;
    node_fault->is_active = true;
    node_fault->last_step = lasts.steps > 0 ? MAX(machine->step, 1) + lasts.steps - 1 : 0;
    node_fault->ends_ns = lasts.steps > 0 ? NEVER : time_add(world->now_ns, lasts.ns);
    schedule(world, machine, EVENT_FAULT_END, node_fault, node_fault->ends_ns);
}

static void deactivate(struct world *world, struct machine *machine, struct node_fault *node_fault)
{
    if (!node_fault->is_active) return;
    node_fault->is_active = false;
    MACHINE_OBSERVE(world, machine, OBS_FAULT_ENDED, .fault = node_fault->number);
}

static void begin(struct world *world, struct machine *machine, struct node_fault *node_fault)
{
    struct node_faults *all = machine->node_faults;
    const struct fault *fault = node_fault->fault;
    plan_recurrence(world, machine, node_fault);
    if (machine->state == MACHINE_DYING && fault->kind <= FAULT_PAUSE) return;
    if (machine->state == MACHINE_DOWN &&
        (fault->kind == FAULT_PAUSE || (fault->kind == FAULT_CRASH && all->starts_ns == NEVER)))
        return;
    if (!fault_acts_on_messages(fault) && !node_fault_hits(node_fault)) return;
    MACHINE_OBSERVE(world, machine, OBS_FAULT_BEGAN, .fault = node_fault->number,
                    .step = machine->step);
    if (fault->kind == FAULT_CRASH) {
        machine->state = MACHINE_DYING;
        all->killer = node_fault;
    } else if (fault->kind == FAULT_PAUSE) {
        pause_node(world, machine, node_fault);
    } else if (fault->kind == FAULT_LEAVE) {
        all->has_left = all->must_leave = true;
    } else {
        activate(world, machine, node_fault);
    }
}

static bool step_has_come(const struct machine *machine, const struct node_fault *node_fault)
{
    return node_fault->next_step > 0 && machine->step >= node_fault->next_step;
}

void faults_at_step(struct world *world, struct machine *machine)
{
    for (uint32_t i = 0; i < machine->node_faults->count; i++) {
        struct node_fault *node_fault = &machine->node_faults->list[i];
        if (node_fault->last_step > 0 && machine->step > node_fault->last_step)
            deactivate(world, machine, node_fault);
        if (node_fault->fault->at.kind <= MOMENT_STEP && step_has_come(machine, node_fault))
            begin(world, machine, node_fault);
    }
}

void faults_before_message(struct world *world, struct machine *machine,
                           const struct message *message)
{
    /* In a ring a trainer also receives pushes, but "before push" is about its own. */
    const bool is_neighbours = message->to == machine->id && message->kind == MESSAGE_PUSH &&
                               !message->is_reply && world->plan->job.mode == MODE_ALLREDUCE;
    if (machine->state != MACHINE_UP || machine->is_paused || is_neighbours) return;
    for (uint32_t i = 0; i < machine->node_faults->count; i++) {
        struct node_fault *node_fault = &machine->node_faults->list[i];
        const struct moment *at = &node_fault->fault->at;
        if (!(at->messages >> message_type(message) & 1) || !step_has_come(machine, node_fault))
            continue;
        if (at->kind == MOMENT_BEFORE)
            begin(world, machine, node_fault);
        else
            node_fault->begins_after_event = true;
    }
}

void faults_after_event(struct world *world, struct machine *machine)
{
    struct node_faults *all = machine->node_faults;
    for (bool goes_on = true; goes_on;) {
        for (uint32_t i = 0; i < all->count && !machine->is_paused; i++) {
            if (!all->list[i].begins_after_event) continue;
            all->list[i].begins_after_event = false;
            if (machine->state == MACHINE_UP) begin(world, machine, &all->list[i]);
        }
        goes_on = all->must_leave && machine->state == MACHINE_UP && !machine->is_paused;
        if (!goes_on) break;
        all->must_leave = false;
        machine->node->type->leave(machine->node);
    }
    if (machine->state == MACHINE_DYING) complete_crash(world, machine);
}

void faults_run(struct world *world, struct machine *machine, const struct event *event)
{
    struct node_fault *node_fault = &machine->node_faults->list[event->fault];
    world->current = machine;
    world->host.now_ns = world->now_ns;
    if (event->type == EVENT_RESUME) {
        resume(world, machine);
    } else if (event->type == EVENT_FAULT_BEGIN) {
        begin(world, machine, node_fault);
        faults_after_event(world, machine);
    } else if (world->now_ns >= node_fault->ends_ns) {
        deactivate(world, machine, node_fault);
    }
}
