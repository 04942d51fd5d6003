#include "sim/world/faults.h"

#include "src/base/duration.h"

#define AS_EFFECT(KIND, name, ...) &name##_effect,
const struct fault_effect *const FAULT_EFFECTS[] = {FOR_EACH_FAULT_KIND(AS_EFFECT)};

void faults_schedule(struct world *world, struct machine *machine, enum event_type type,
                     const struct node_fault *node_fault, int64_t at_ns)
{
    if (at_ns == NEVER) return;
    struct event *event =
        machine_event(world, machine, type == EVENT_START ? CLASS_WORK : CLASS_FAULT, type, at_ns);
    if (type != EVENT_FAULT_BEGIN) world_vitalize(world, event);
    event->fault = (uint32_t)(node_fault - machine->node_faults->list);
    world_schedule(world, event);
}

static struct node_fault new_node_fault(const struct world *world, const struct machine *machine,
                                        const struct fault *fault)
{
    const struct scenario *scenario = world->plan->scenario;
    return (struct node_fault){
        .fault = fault,
        .number = (uint16_t)(fault - scenario->faults.items + 1),
        .next_step = fault->at.step,
        .countdown = fault->at.ordinal,
        .schedule = fault_schedule_make(scenario, fault, machine->id),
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
            faults_schedule(world, machine, EVENT_FAULT_BEGIN, node_fault,
                            fault_schedule_first_ns(&node_fault->schedule));
    }
}

void faults_detach(struct machine *machine)
{
    if (!machine->node_faults) return;
    faults_drop_deferred(machine->node_faults);
    free(machine->node_faults->deferred.items);
    free(machine->node_faults);
}

double faults_slowdown(struct machine *machine)
{
    double factor = 1;
    double greatest = -1;
    machine->node_faults->slowed_by = 0;
    for (uint32_t i = 0; i < machine->node_faults->count; i++) {
        const struct node_fault *node_fault = &machine->node_faults->list[i];
        const struct fault_effect *effect = FAULT_EFFECTS[node_fault->fault->kind];
        if (!node_fault->is_active || !effect->stretch) continue;
        const double stretch = effect->stretch(node_fault->fault);
        factor *= stretch;
        if (stretch <= greatest) continue;
        greatest = stretch;
        machine->node_faults->slowed_by = node_fault->number;
    }
    return factor;
}

static void plan_recurrence(struct world *world, struct machine *machine,
                            struct node_fault *node_fault)
{
    const struct fault *fault = node_fault->fault;
    node_fault->next_step = 0;
    if (fault_schedule_is_spent(&node_fault->schedule)) return;
    if (fault->every.steps > 0) node_fault->next_step = MAX(machine->step, 1) + fault->every.steps;
    if (!fault->every.recurs && !fault->history) return;

    world->liveness.churn++;
    faults_schedule(world, machine, EVENT_FAULT_BEGIN, node_fault,
                    time_add(world->now_ns, fault_schedule_draw_interval(&node_fault->schedule)));
}

static void activate(struct world *world, struct machine *machine, struct node_fault *node_fault)
{
    const struct period lasts = node_fault->fault->lasts;
    node_fault->is_active = true;
    node_fault->last_step = lasts.steps > 0 ? MAX(machine->step, 1) + lasts.steps - 1 : 0;
    node_fault->ends_ns =
        lasts.steps > 0 ? NEVER : time_add(world->now_ns, node_fault->schedule.lasts_ns);
    faults_schedule(world, machine, EVENT_FAULT_END, node_fault, node_fault->ends_ns);
}

static void deactivate(struct world *world, struct machine *machine, struct node_fault *node_fault)
{
    if (!node_fault->is_active) return;
    node_fault->is_active = false;
    MACHINE_OBSERVE(world, machine, OBS_FAULT_ENDED, .fault = node_fault->number);
}

static void begin(struct world *world, struct machine *machine, struct node_fault *node_fault)
{
    const struct fault_effect *effect = FAULT_EFFECTS[node_fault->fault->kind];
    plan_recurrence(world, machine, node_fault);
    const bool recurs = node_fault->fault->every.recurs;
    if (recurs && world->now_ns >= machine->node_faults->busy_until_ns)
        machine_count_repeat(world, machine);
    if (!fault_schedule_begins(&node_fault->schedule,
                               !effect->can_begin || effect->can_begin(machine)))
        return;
    MACHINE_OBSERVE(world, machine, OBS_FAULT_BEGAN, .fault = node_fault->number,
                    .step = machine->step);
    (effect->begin ? effect->begin : activate)(world, machine, node_fault);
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
        const bool awaits_message = node_fault->fault->at.messages != 0;
        if (!awaits_message && step_has_come(machine, node_fault))
            begin(world, machine, node_fault);
    }
}

static void meet_moment(struct world *world, struct machine *machine, struct node_fault *node_fault)
{
    if (node_fault->fault->at.kind == MOMENT_BEFORE)
        begin(world, machine, node_fault);
    else
        node_fault->begins_after_event = true;
}

static bool is_awaited(const struct node_fault *node_fault, const struct message *message)
{
    return node_fault->fault->at.messages >> message_type(message) & 1;
}

/* A message that a crash or a pause comes before keeps its number for the next attempt. */
static void count_down(struct world *world, struct machine *machine, const struct message *message)
{
    struct node_faults *all = machine->node_faults;
    for (uint32_t i = 0; i < all->count && machine_acts_freely(machine); i++) {
        if (all->list[i].countdown != 1 || !is_awaited(&all->list[i], message)) continue;
        all->list[i].countdown = 0;
        meet_moment(world, machine, &all->list[i]);
    }
    for (uint32_t i = 0; i < all->count && machine_acts_freely(machine); i++)
        all->list[i].countdown -= all->list[i].countdown > 1 && is_awaited(&all->list[i], message);
}

void faults_before_message(struct world *world, struct machine *machine,
                           const struct message *message)
{
    const bool is_neighbours = message->from != machine->id && !message->is_reply &&
                               world_message_spec(world, message)->is_senders_moment;
    if (!machine_acts_freely(machine)) return;
    for (uint32_t i = 0; i < machine->node_faults->count && !is_neighbours; i++) {
        struct node_fault *node_fault = &machine->node_faults->list[i];
        if (is_awaited(node_fault, message) && step_has_come(machine, node_fault))
            meet_moment(world, machine, node_fault);
    }
    count_down(world, machine, message);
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
    if (machine->state == MACHINE_DYING) faults_complete_crash(world, machine);
}

void faults_run(struct world *world, struct machine *machine, const struct event *event)
{
    struct node_fault *node_fault = &machine->node_faults->list[event->fault];
    world->current = machine;
    world->host.now_ns = world->now_ns;
    if (event->type == EVENT_RESUME) {
        faults_resume(world, machine);
    } else if (event->type == EVENT_FAULT_BEGIN) {
        begin(world, machine, node_fault);
        faults_after_event(world, machine);
    } else if (world->now_ns >= node_fault->ends_ns) {
        deactivate(world, machine, node_fault);
    }
}
