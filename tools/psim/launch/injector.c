#include "tools/psim/launch/injector.h"

#include "sim/fields/json.h"
#include "tools/psim/launch/sightings.h"

static const int64_t INTERVAL_LEAST_NS = MILLISECOND;

#define FOR_EACH_INJECTION(injector)                            \
    for (struct injection *each = (injector)->injections.items; \
         (size_t)(each - (injector)->injections.items) < (injector)->injections.count; each++)

static bool is_signal(const struct fault *fault)
{
    return fault->kind == FAULT_CRASH || fault->kind == FAULT_PAUSE || fault->kind == FAULT_SLOW;
}

static void check_fault(const struct scenario *scenario, const struct fault *fault,
                        struct problems *problems)
{
    static const char *const no_frames =
        "only a parameter-server job has messages that the launcher can tell apart";
    const bool has_frames = scenario->job.cluster.servers > 0;
    const bool is_of_messages = fault_acts_on_messages(fault);
    const struct {
        bool applies;
        const char *key;
        const char *reason;
    } obstacles[] = {
        {!is_signal(fault) && !is_of_messages, "kind", "only the program itself could do that"},
        {!has_frames && (fault->kind == FAULT_DROP || fault->kind == FAULT_DUPLICATE), "kind",
         no_frames},
        {!has_frames && is_of_messages && fault->messages != UINT64_MAX, "messages", no_frames},
        {!has_frames && fault->at.messages != 0, "at", no_frames},
        {has_frames && fault->at.ordinal > 0, "at",
         "the launcher numbers no messages; give a step"},
        {fault->every.interval.file != NULL, "every",
         "the launcher reads no trace; give a distribution"},
        {fault->history != NULL, "history", "the launcher reads no history"},
        {fault->by.file != NULL, "by", "the launcher reads no trace; give a distribution"},
        {fault->kind == FAULT_SLOW && fault->factor < 1, "factor", "it cannot be made faster"},
    };
    char *section = text_format("fault %s", fault->name);
    for (size_t i = 0; i < COUNT_OF(obstacles); i++)
        if (obstacles[i].applies)
            problems_error(problems, scenario_place(scenario, section, obstacles[i].key),
                           "%s: [%s] cannot be applied to a real process: %s", obstacles[i].key,
                           section, obstacles[i].reason);
    free(section);
}

void injector_check(const struct scenario *scenario, struct problems *problems)
{
    for (size_t i = 0; i < scenario->faults.count; i++)
        check_fault(scenario, &scenario->faults.items[i], problems);
    if (scenario->latency.file)
        problems_error(problems, scenario_place(scenario, "network", "latency"),
                       "latency: the launcher reads no trace; give a distribution");
}

bool injector_needs_steps(const struct scenario *scenario)
{
    for (size_t i = 0; scenario && i < scenario->faults.count; i++) {
        const struct fault *fault = &scenario->faults.items[i];
        if (fault->at.kind != MOMENT_TIME || fault->lasts.steps > 0 || fault->every.steps > 0)
            return true;
    }
    return false;
}

bool injector_needs_relay(const struct scenario *scenario)
{
    if (!scenario) return false;
    bool needs = scenario_sets(scenario, "network", "latency") || scenario->bandwidth > 0;
    for (size_t i = 0; i < scenario->faults.count; i++)
        needs |= fault_acts_on_messages(&scenario->faults.items[i]);
    for (size_t i = 0; i < scenario->overrides.count; i++)
        needs |= scenario->overrides.items[i].has_bandwidth;
    return needs;
}

struct injector injector_create(struct launch *launch, struct child *children, size_t count)
{
    const struct scenario *scenario = launch->scenario;
    const size_t nodes = launch->roster.members.count;
    struct injector injector = {.launch = launch,
                                .steps = NEW_ARRAY(uint32_t, nodes),
                                .children = NEW_ARRAY(struct child *, nodes),
                                .first_hit_ns = NEVER};
    for (size_t i = 0; i < count; i++) injector.children[children[i].node] = &children[i];
    for (size_t i = 0; scenario && i < scenario->faults.count; i++) {
        const struct fault *fault = &scenario->faults.items[i];
        FOR_EACH_NODE (node, &fault->nodes)
            if (injector.children[node] || fault_acts_on_messages(fault))
                VECTOR_PUSH(
                    injector.injections,
                    (struct injection){
                        .schedule = fault_schedule_make(scenario, fault, node),
                        .node = node,
                        .child = injector.children[node],
                        .next_ns = fault->at.kind == MOMENT_TIME ? fault->at.time_ns : NEVER,
                        .next_step = fault->at.step,
                    });
    }
    return injector;
}

void injector_free(struct injector *injector)
{
    free(injector->injections.items);
    free(injector->steps);
    free((void *)injector->children);
}

static uint16_t number_of(const struct injector *injector, const struct injection *injection)
{
    return (uint16_t)(injection->schedule.fault - injector->launch->scenario->faults.items + 1);
}

/* As in a simulation, a crash also puts off a start that is due, and slowness awaits it. */
static bool can_hit(const struct injection *injection)
{
    const struct child *child = injection->child;
    if (child->is_dismissed) return false;
    return child_is_up(child) ||
           (injection->schedule.fault->kind != FAULT_PAUSE && child->due_ns != NEVER);
}

static void plan_recurrence(struct injection *injection, uint32_t step, int64_t now_ns)
{
    const struct fault *fault = injection->schedule.fault;
    const int64_t interval_ns = fault_schedule_draw_interval(&injection->schedule);
    injection->next_ns =
        time_add(MIN(injection->next_ns, now_ns), MAX(interval_ns, INTERVAL_LEAST_NS));
    injection->next_step = fault->every.steps > 0 ? step + fault->every.steps : 0;
}

static void signal_child(struct injector *injector, struct injection *injection, int64_t now_ns)
{
    const struct fault *fault = injection->schedule.fault;
    struct child *child = injection->child;
    const uint16_t number = number_of(injector, injection);
    injector->first_hit_ns = MIN(injector->first_hit_ns, now_ns);
    if (fault->kind == FAULT_CRASH) {
        child_crash(child, now_ns, fault->restart_after_ns);
        SIGHT(injector->launch, now_ns, child->node, OBS_CRASHED, .fault = number,
              .until_ns = child->due_ns, .incarnation = child->starts);
    } else if (fault->kind == FAULT_PAUSE) {
        child_pause(child, injection->ends_ns);
        SIGHT(injector->launch, now_ns, child->node, OBS_PAUSED, .fault = number,
              .until_ns = child->resumes_ns);
    }
}

static void begin(struct injector *injector, struct injection *injection, int64_t now_ns)
{
    const struct fault *fault = injection->schedule.fault;
    const uint32_t step = MAX(injector->steps[injection->node], 1);
    plan_recurrence(injection, step, now_ns);
    if (!fault_schedule_begins(&injection->schedule, !is_signal(fault) || can_hit(injection)))
        return;
    injection->is_active = !FAULT_TRAITS[fault->kind].stops_node;
    injection->last_step = fault->lasts.steps > 0 ? step + fault->lasts.steps - 1 : 0;
    injection->ends_ns = fault->lasts.steps > 0 ? NEVER : time_add(now_ns, fault->lasts.ns);
    if (!injection->child) return;
    journal_tell(&injector->launch->journal, now_ns, "%s: %s, by [fault %s]",
                 injection->child->name.text, FAULT_NAMES[fault->kind], fault->name);
    SIGHT(injector->launch, now_ns, injection->node, OBS_FAULT_BEGAN,
          .fault = number_of(injector, injection), .step = injector->steps[injection->node]);
    if (is_signal(fault)) signal_child(injector, injection, now_ns);
}

static void end(struct injector *injector, struct injection *injection, int64_t now_ns)
{
    if (injection->is_active && injection->child)
        SIGHT(injector->launch, now_ns, injection->node, OBS_FAULT_ENDED,
              .fault = number_of(injector, injection));
    injection->is_active = false;
}

int64_t injector_advance(struct injector *injector, int64_t now_ns)
{
    int64_t next_ns = NEVER;
    FOR_EACH_INJECTION(injector)
    if (each->child) each->child->slowdown = 1;
    FOR_EACH_INJECTION(injector)
    {
        if (now_ns >= each->next_ns) begin(injector, each, now_ns);
        if (now_ns >= each->ends_ns) end(injector, each, now_ns);
        next_ns = MIN(next_ns, MIN(each->next_ns, each->is_active ? each->ends_ns : NEVER));
        if (each->is_active && each->child && each->schedule.fault->kind == FAULT_SLOW)
            each->child->slowdown *= each->schedule.fault->factor;
    }
    return next_ns;
}

static bool step_has_come(const struct injector *injector, const struct injection *injection)
{
    return injection->next_step > 0 && injector->steps[injection->node] >= injection->next_step;
}

void injector_at_step(struct injector *injector, uint32_t node, uint32_t step, int64_t now_ns)
{
    injector->steps[node] = step;
    FOR_EACH_INJECTION(injector)
    {
        if (each->node != node) continue;
        if (each->last_step > 0 && step > each->last_step) end(injector, each, now_ns);
        if (each->schedule.fault->at.messages == 0 && step_has_come(injector, each))
            begin(injector, each, now_ns);
    }
}

json_t *injector_hits(const struct injector *injector)
{
    const struct scenario *scenario = injector->launch->scenario;
    json_t *list = json_array();
    size_t next = 0;
    for (size_t i = 0; scenario && i < scenario->faults.count; i++) {
        uint64_t hits = 0;
        while (next < injector->injections.count &&
               injector->injections.items[next].schedule.fault == &scenario->faults.items[i])
            hits += injector->injections.items[next++].schedule.hits;
        json_array_append_new(list, json_count(hits));
    }
    return list;
}

/* ---- Messages ---- */

static bool names_type(uint64_t messages, uint8_t type)
{
    return type == OPAQUE_TYPE ? messages == UINT64_MAX : messages >> type & 1;
}

void injector_at_message(struct injector *injector, uint32_t node, const struct passage *passage,
                         bool is_before, int64_t now_ns)
{
    FOR_EACH_INJECTION(injector)
    {
        const struct moment *at = &each->schedule.fault->at;
        if (each->node == node && names_type(at->messages, passage->type) &&
            (at->kind == MOMENT_BEFORE) == is_before && step_has_come(injector, each))
            begin(injector, each, now_ns);
    }
}

void passage_sight(const struct launch *launch, const struct passage *passage, uint32_t node,
                   struct observation observation)
{
    observation.node = node;
    observation.is_incoming = node == passage->to;
    observation.peer = node == passage->to ? passage->from : passage->to;
    /* Nameless bytes pass for a ring's chunks. */
    observation.message_type = passage->type != OPAQUE_TYPE
                                   ? passage->type
                                   : (uint8_t)message_type_of(MESSAGE_CHUNK, false);
    observation.step = passage->step;
    observation.sequence = passage->serial;
    sightings_add(launch->sightings, observation);
}

static bool concerns(const struct injection *injection, const struct passage *passage)
{
    const struct fault *fault = injection->schedule.fault;
    const bool is_out = injection->node == passage->from && fault->direction != DIRECTION_IN;
    const bool is_in = injection->node == passage->to && fault->direction != DIRECTION_OUT;
    return injection->is_active && fault_acts_on_messages(fault) && (is_out || is_in) &&
           names_type(fault->messages, passage->type) &&
           (fault->peers.count == 0 ||
            node_set_has(&fault->peers, is_out ? passage->to : passage->from));
}

/* Takes the fault's chance, and if it hits, says so as `kind`. */
static bool hits(struct injector *injector, struct injection *injection,
                 const struct passage *passage, struct observation observation)
{
    if (!fault_schedule_hits(&injection->schedule)) return false;
    injector->first_hit_ns = MIN(injector->first_hit_ns, observation.time_ns);
    observation.fault = number_of(injector, injection);
    passage_sight(injector->launch, passage, injection->node, observation);
    return true;
}

static void strike_copy(struct injector *injector, struct injection *injection,
                        const struct passage *passage, struct passage_fate *fate, uint32_t copy,
                        int64_t now_ns)
{
    const enum fault_kind kind = injection->schedule.fault->kind;
    if (kind == FAULT_DELAY) {
        /* As in a simulation, only a hit uses up a draw. */
        struct fault_schedule drawn = injection->schedule;
        const int64_t delay_ns = time_add(fate->delays_ns[copy], fault_schedule_draw_delay(&drawn));
        const struct observation delayed = {
            .kind = OBS_DELAYED, .time_ns = now_ns, .until_ns = time_add(now_ns, delay_ns)};
        if (!hits(injector, injection, passage, delayed)) return;
        injection->schedule.delays = drawn.delays;
        fate->delays_ns[copy] = delay_ns;
    } else if (hits(injector, injection, passage,
                    (struct observation){.kind = OBS_DROPPED, .time_ns = now_ns})) {
        fate->delays_ns[copy] = NEVER;
        fate->resets |= kind == FAULT_RESET;
    }
}

/* Copies are made first, so that each can be dropped or delayed alone. To drop or repeat a part of
 * a stream would only corrupt it. */
struct passage_fate injector_strike(struct injector *injector, const struct passage *passage,
                                    int64_t now_ns)
{
    const bool is_frame = passage->type != OPAQUE_TYPE;
    struct passage_fate fate = {.copies = 1};
    FOR_EACH_INJECTION(injector)
    if (each->schedule.fault->kind == FAULT_DUPLICATE && is_frame && concerns(each, passage))
        for (uint32_t left = fate.copies; left > 0 && fate.copies < PASSAGE_COPIES_MAX; left--)
            fate.copies += hits(injector, each, passage,
                                (struct observation){.kind = OBS_DUPLICATED, .time_ns = now_ns});
    FOR_EACH_INJECTION(injector)
    {
        const enum fault_kind kind = each->schedule.fault->kind;
        const bool acts =
            kind == FAULT_DELAY || kind == FAULT_RESET || (kind == FAULT_DROP && is_frame);
        for (uint32_t copy = 0; acts && concerns(each, passage) && copy < fate.copies; copy++)
            if (fate.delays_ns[copy] != NEVER)
                strike_copy(injector, each, passage, &fate, copy, now_ns);
    }
    return fate;
}

bool injector_blocks(struct injector *injector, const struct passage *passage, bool is_news,
                     int64_t now_ns)
{
    FOR_EACH_INJECTION(injector)
    {
        if (each->schedule.fault->kind != FAULT_PARTITION || !concerns(each, passage)) continue;
        const bool ends = each->ends_ns != NEVER;
        const struct observation held = {.kind = ends ? OBS_DELAYED : OBS_DROPPED,
                                         .time_ns = now_ns,
                                         .until_ns = ends ? each->ends_ns : 0};
        if (!is_news || hits(injector, each, passage, held)) return true;
    }
    return false;
}
