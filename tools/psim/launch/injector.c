#include "tools/psim/launch/injector.h"

#include "sim/fields/json.h"

static const int64_t INTERVAL_LEAST_NS = MILLISECOND;

static void check_fault(const struct scenario *scenario, const struct fault *fault,
                        struct problems *problems)
{
    static const char *const no_steps = "the launcher sees no steps; give a duration";
    const bool is_signal =
        fault->kind == FAULT_CRASH || fault->kind == FAULT_PAUSE || fault->kind == FAULT_SLOW;
    const struct {
        bool applies;
        const char *key;
        const char *reason;
    } obstacles[] = {
        {!is_signal, "kind", "only crash, pause and slow can"},
        {fault->at.kind != MOMENT_TIME, "at", no_steps},
        {fault->lasts.steps > 0, "for", no_steps},
        {fault->every.steps > 0, "every", no_steps},
        {fault->every.interval.file != NULL, "every",
         "the launcher reads no trace; give a distribution"},
        {fault->history != NULL, "history", "the launcher reads no history"},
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
}

struct injector injector_create(const struct scenario *scenario, struct child *children,
                                size_t count)
{
    struct injector injector = {.scenario = scenario, .first_hit_ns = NEVER};
    for (size_t i = 0; scenario && i < scenario->faults.count; i++) {
        const struct fault *fault = &scenario->faults.items[i];
        for (struct child *child = children; child < children + count; child++)
            if (node_set_has(&fault->nodes, child->node))
                VECTOR_PUSH(injector.injections,
                            (struct injection){
                                .schedule = fault_schedule_make(scenario, fault, child->node),
                                .child = child,
                                .next_ns = fault->at.time_ns,

                            });
    }
    return injector;
}

void injector_free(struct injector *injector)
{
    free(injector->injections.items);
}

/* As in a simulation, a crash also puts off a start that is due, and slowness awaits it. */
static bool can_hit(const struct injection *injection)
{
    const struct child *child = injection->child;
    if (child->is_dismissed) return false;
    return child_is_up(child) ||
           (injection->schedule.fault->kind != FAULT_PAUSE && child->due_ns != NEVER);
}

static void begin(struct injector *injector, struct injection *injection, int64_t now_ns)
{
    const struct fault *fault = injection->schedule.fault;
    struct child *child = injection->child;
    const int64_t interval_ns = fault_schedule_draw_interval(&injection->schedule);
    injection->next_ns = time_add(injection->next_ns, MAX(interval_ns, INTERVAL_LEAST_NS));
    if (!fault_schedule_begins(&injection->schedule, can_hit(injection))) return;
    injection->ends_ns = time_add(now_ns, fault->lasts.ns);
    injector->first_hit_ns = MIN(injector->first_hit_ns, now_ns);
    journal_tell(&child->launch->journal, now_ns, "%s: %s, by [fault %s]", child->name.text,
                 FAULT_NAMES[fault->kind], fault->name);
    if (fault->kind == FAULT_CRASH) child_crash(child, now_ns, fault->restart_after_ns);
    if (fault->kind == FAULT_PAUSE) child_pause(child, injection->ends_ns);
}

int64_t injector_advance(struct injector *injector, int64_t now_ns)
{
    struct injection *all = injector->injections.items;
    int64_t next_ns = NEVER;
    for (size_t i = 0; i < injector->injections.count; i++) all[i].child->slowdown = 1;
    for (size_t i = 0; i < injector->injections.count; i++) {
        if (now_ns >= all[i].next_ns) begin(injector, &all[i], now_ns);
        next_ns = MIN(next_ns, all[i].next_ns);
        if (all[i].schedule.fault->kind != FAULT_SLOW || now_ns >= all[i].ends_ns) continue;
        all[i].child->slowdown *= all[i].schedule.fault->factor;
        next_ns = MIN(next_ns, all[i].ends_ns);
    }
    return next_ns;
}

json_t *injector_hits(const struct injector *injector)
{
    json_t *list = json_array();
    size_t next = 0;
    for (size_t i = 0; injector->scenario && i < injector->scenario->faults.count; i++) {
        uint64_t hits = 0;
        while (next < injector->injections.count &&
               injector->injections.items[next].schedule.fault ==
                   &injector->scenario->faults.items[i])
            hits += injector->injections.items[next++].schedule.hits;
        json_array_append_new(list, json_count(hits));
    }
    return list;
}
