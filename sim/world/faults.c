#include "sim/world/faults.h"

#include "src/base/duration.h"

#include <string.h>
#include <xxhash.h>

static void schedule(struct world *world, struct station *station, enum event_type type,
                     const struct affliction *affliction, int64_t at_ns)
{
    if (at_ns == NEVER) return;
    struct event *event =
        station_event(world, station, type == EVENT_START ? CLASS_WORK : CLASS_FAULT, type, at_ns);
    event->keeps_alive = type != EVENT_FAULT_BEGIN;
    event->fault = (uint32_t)(affliction - station->afflictions->list);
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

static struct affliction new_affliction(const struct world *world, const struct station *station,
                                        const struct fault *fault)
{
    const struct scenario *scenario = world->plan->scenario;
    return (struct affliction){
        .fault = fault,
        .number = (uint16_t)(fault - scenario->faults.items + 1),
        .next_step = fault->at.step,
        .chance = world_fault_random(scenario, fault, station->id, DRAW_CHANCE),
        .intervals = world_fault_random(scenario, fault, station->id, DRAW_INTERVAL),
        .delays = world_fault_random(scenario, fault, station->id, DRAW_DELAY),
    };
}

void faults_attach(struct world *world, struct station *station, int64_t start_ns)
{
    const struct fault *faults = world->plan->scenario->faults.items;
    const size_t total = world->plan->scenario->faults.count;
    size_t count = 0;
    for (size_t i = 0; i < total; i++) count += node_set_has(&faults[i].nodes, station->id);
    if (count == 0) return;
    struct afflictions *all = memory_zeroed(1, sizeof *all + count * sizeof(struct affliction));
    station->afflictions = all;
    all->first_start_ns = all->starts_ns = start_ns;
    for (size_t i = 0; i < total; i++) {
        if (!node_set_has(&faults[i].nodes, station->id)) continue;
        struct affliction *affliction = &all->list[all->count++];
        *affliction = new_affliction(world, station, &faults[i]);
        if (faults[i].at.kind == MOMENT_TIME)
            schedule(world, station, EVENT_FAULT_BEGIN, affliction, faults[i].at.time_ns);
    }
}

static void drop_action(const struct action *action)
{
    if (action->kind == ACTION_SEND) parcel_release(action->message.parcel);
    if (action->kind == ACTION_WORK && action->work.task)
        action->work.task->destroy(action->work.task);
    if (action->kind == ACTION_OBSERVE && action->observation.kind == OBS_SNAPSHOT)
        parcel_release(action->observation.parcel);
}

static void drop_deferred(struct afflictions *all)
{
    while (all->deferred.count > 0) drop_action(&all->deferred.items[--all->deferred.count]);
}

void faults_detach(struct station *station)
{
    if (!station->afflictions) return;
    drop_deferred(station->afflictions);
    free(station->afflictions->deferred.items);
    free(station->afflictions);
}

void faults_defer(struct station *station, struct action action)
{
    if (action.kind == ACTION_SEND) parcel_retain(action.message.parcel);
    if (station->state == STATION_UP)
        VECTOR_PUSH(station->afflictions->deferred, action);
    else
        drop_action(&action);
}

/* ---- What the faults do ---- */

/* A crash of a node that is down starts its wait for the restart again. One before the first start
 * only puts that start off: nobody could learn of lost messages from a node that has no past. */
static void complete_crash(struct world *world, struct station *station)
{
    struct afflictions *all = station->afflictions;
    const struct affliction *killer = all->killer;
    const bool is_gone = !station->node && all->starts_ns == NEVER;
    all->killer = NULL;
    drop_deferred(all);
    if (station->node) {
        station->state = STATION_UP;
        world_disclose(world, station->id, world->now_ns);
        station->incarnation++;
    }
    station->step = 0;
    all->must_leave = all->has_left;
    all->starts_ns = is_gone ? NEVER
                             : MAX(all->first_start_ns,
                                   time_add(world->now_ns, killer->fault->restart_after_ns));
    if (station->incarnation == 0 && all->starts_ns != NEVER) {
        station->state = STATION_DUE;
        station->is_paused = false;
    } else {
        station_shut_down(world, station);
    }
    schedule(world, station, EVENT_START, killer, all->starts_ns);
    world->signs.churn += CHURN_PER_RESTART;
    world->signs.active_ns = world->now_ns;
    STATION_OBSERVE(world, station, OBS_CRASHED, .fault = killer->number, .value = all->starts_ns,
                    .count = station->incarnation);
}

static void pause_node(struct world *world, struct station *station,
                       const struct affliction *affliction)
{
    struct afflictions *all = station->afflictions;
    const int64_t until_ns = time_add(world->now_ns, affliction->fault->lasts.ns);
    if (station->is_paused && until_ns <= all->resumes_ns) return;
    if (!station->is_paused) all->paused_since_ns = world->now_ns;
    station->is_paused = true;
    all->resumes_ns = until_ns;
    schedule(world, station, EVENT_RESUME, affliction, until_ns);
    /* If the node is in the middle of an event, the rest of it happens after the pause. */
    if (until_ns != NEVER) world->host.now_ns = until_ns;
    world->signs.active_ns = world->now_ns;
    STATION_OBSERVE(world, station, OBS_PAUSED, .fault = affliction->number, .value = until_ns);
}

static void resume(struct world *world, struct station *station)
{
    struct afflictions *all = station->afflictions;
    if (!station->is_paused || world->now_ns < all->resumes_ns) return;
    station->is_paused = false;
    all->frozen_ns += world->now_ns - all->paused_since_ns;
    STATION_OBSERVE(world, station, OBS_RESUMED);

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
        parcel_release(actions[i].message.parcel);
    }
    free(actions);
    faults_after_event(world, station);
    station_release_held(world, station);
}

double faults_slowdown(struct station *station)
{
    double factor = 1;
    station->afflictions->slowed_by = 0;
    for (uint32_t i = 0; i < station->afflictions->count; i++) {
        const struct affliction *affliction = &station->afflictions->list[i];
        if (!affliction->is_active || affliction->fault->kind != FAULT_SLOW) continue;
        factor *= affliction->fault->factor;
        station->afflictions->slowed_by = affliction->number;
    }
    return factor;
}

/* ---- When they do it ---- */

bool affliction_hits(struct affliction *affliction)
{
    const struct fault *fault = affliction->fault;
    if (fault->count != COUNT_WORD && affliction->hits >= fault->count) return false;
    if (fault->probability < 1 && random_unit(&affliction->chance) >= fault->probability)
        return false;
    affliction->hits++;
    return true;
}

static void plan_recurrence(struct world *world, struct station *station,
                            struct affliction *affliction)
{
    const struct fault *fault = affliction->fault;
    affliction->next_step = 0;
    if (fault->count != COUNT_WORD && affliction->hits >= fault->count) return;
    if (fault->every.steps > 0) affliction->next_step = MAX(station->step, 1) + fault->every.steps;
    if (!fault->every.recurs) return;
    const int64_t interval_ns =
        station_draw(station, &fault->every.interval, &affliction->intervals);
    world->signs.churn++;
    schedule(world, station, EVENT_FAULT_BEGIN, affliction,
             time_add(world->now_ns, MAX(1, interval_ns)));
}

static void activate(struct world *world, struct station *station, struct affliction *affliction)
{
    const struct period lasts = affliction->fault->lasts;
    affliction->is_active = true;
    affliction->last_step = lasts.steps > 0 ? MAX(station->step, 1) + lasts.steps - 1 : 0;
    affliction->ends_ns = lasts.steps > 0 ? NEVER : time_add(world->now_ns, lasts.ns);
    schedule(world, station, EVENT_FAULT_END, affliction, affliction->ends_ns);
}

static void deactivate(struct world *world, struct station *station, struct affliction *affliction)
{
    if (!affliction->is_active) return;
    affliction->is_active = false;
    STATION_OBSERVE(world, station, OBS_FAULT_ENDED, .fault = affliction->number);
}

static void begin(struct world *world, struct station *station, struct affliction *affliction)
{
    struct afflictions *all = station->afflictions;
    const struct fault *fault = affliction->fault;
    plan_recurrence(world, station, affliction);
    if (station->state == STATION_DYING && fault->kind <= FAULT_PAUSE) return;
    if (station->state == STATION_DOWN &&
        (fault->kind == FAULT_PAUSE || (fault->kind == FAULT_CRASH && all->starts_ns == NEVER)))
        return;
    if (!fault_acts_on_messages(fault) && !affliction_hits(affliction)) return;
    STATION_OBSERVE(world, station, OBS_FAULT_BEGAN, .fault = affliction->number,
                    .step = station->step);
    if (fault->kind == FAULT_CRASH) {
        station->state = STATION_DYING;
        all->killer = affliction;
    } else if (fault->kind == FAULT_PAUSE) {
        pause_node(world, station, affliction);
    } else if (fault->kind == FAULT_LEAVE) {
        all->has_left = all->must_leave = true;
    } else {
        activate(world, station, affliction);
    }
}

static bool step_has_come(const struct station *station, const struct affliction *affliction)
{
    return affliction->next_step > 0 && station->step >= affliction->next_step;
}

void faults_at_step(struct world *world, struct station *station)
{
    for (uint32_t i = 0; i < station->afflictions->count; i++) {
        struct affliction *affliction = &station->afflictions->list[i];
        if (affliction->last_step > 0 && station->step > affliction->last_step)
            deactivate(world, station, affliction);
        if (affliction->fault->at.kind <= MOMENT_STEP && step_has_come(station, affliction))
            begin(world, station, affliction);
    }
}

void faults_before_message(struct world *world, struct station *station,
                           const struct message *message)
{
    /* In a ring a trainer also receives pushes, but "before push" is about its own. */
    const bool is_neighbours = message->to == station->id && message->kind == MESSAGE_PUSH &&
                               !message->is_reply && world->plan->job.mode == MODE_ALLREDUCE;
    if (station->state != STATION_UP || station->is_paused || is_neighbours) return;
    for (uint32_t i = 0; i < station->afflictions->count; i++) {
        struct affliction *affliction = &station->afflictions->list[i];
        const struct moment *at = &affliction->fault->at;
        if (!(at->messages >> message_type(message) & 1) || !step_has_come(station, affliction))
            continue;
        if (at->kind == MOMENT_BEFORE)
            begin(world, station, affliction);
        else
            affliction->begins_after_event = true;
    }
}

void faults_after_event(struct world *world, struct station *station)
{
    struct afflictions *all = station->afflictions;
    for (bool goes_on = true; goes_on;) {
        for (uint32_t i = 0; i < all->count && !station->is_paused; i++) {
            if (!all->list[i].begins_after_event) continue;
            all->list[i].begins_after_event = false;
            if (station->state == STATION_UP) begin(world, station, &all->list[i]);
        }
        goes_on = all->must_leave && station->state == STATION_UP && !station->is_paused;
        if (!goes_on) break;
        all->must_leave = false;
        station->node->type->leave(station->node);
    }
    if (station->state == STATION_DYING) complete_crash(world, station);
}

void faults_run(struct world *world, struct station *station, const struct event *event)
{
    struct affliction *affliction = &station->afflictions->list[event->fault];
    world->current = station;
    world->host.now_ns = world->now_ns;
    if (event->type == EVENT_RESUME) {
        resume(world, station);
    } else if (event->type == EVENT_FAULT_BEGIN) {
        begin(world, station, affliction);
        faults_after_event(world, station);
    } else if (world->now_ns >= affliction->ends_ns) {
        deactivate(world, station, affliction);
    }
}
