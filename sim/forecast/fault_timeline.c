#include "sim/forecast/fault_timeline.h"

#include "src/base/duration.h"

/* Any other, such as a duplicate, is taken to do no harm. */
static const uint32_t KNOWN_KINDS = 1U << FAULT_CRASH | 1U << FAULT_PAUSE | 1U << FAULT_SLOW |
                                    1U << FAULT_LEAVE | 1U << FAULT_DELAY | 1U << FAULT_DROP |
                                    1U << FAULT_PARTITION | 1U << FAULT_RESET;

static struct fault_window window_from(const struct fault_timeline *line,
                                       struct window_source *source, uint32_t step, int64_t at_ns)
{
    const struct fault_schedule *schedule = &source->schedule;
    const struct fault *fault = schedule->fault;
    const int64_t lasts_ns =
        fault->kind == FAULT_CRASH ? schedule->restart_after_ns : schedule->lasts_ns;
    struct fault_window window = {source, fault->kind, at_ns, time_add(at_ns, MAX(1, lasts_ns))};
    if (fault->lasts.steps > 0) {
        window.last_step = MAX(step, 1) + fault->lasts.steps - 1;
        window.until_ns = NEVER;
    }
    if (window.kind == FAULT_PAUSE && window.until_ns == NEVER) window.kind = FAULT_CRASH;
    /* A crash before the first start only puts that off. */
    if (window.kind == FAULT_CRASH && window.until_ns != NEVER && at_ns < line->setup.start_ns)
        window.kind = FAULT_PAUSE;
    return window;
}

static void add_window(struct fault_timeline *line, struct fault_window window)
{
    size_t at = line->windows.count;
    VECTOR_PUSH(line->windows, window);
    for (; at > 0 && line->windows.items[at - 1].from_ns > window.from_ns; at--)
        line->windows.items[at] = line->windows.items[at - 1];
    line->windows.items[at] = window;
}

static void begin(struct fault_timelines *all, struct fault_timeline *line,
                  struct window_source *source, int64_t at_ns)
{
    const uint32_t every_steps = source->schedule.fault->every.steps;
    const uint32_t step = line->step + line->skipped;
    const int64_t interval_ns = fault_schedule_draw_interval(&source->schedule);
    if (fault_schedule_begins(&source->schedule, true))
        add_window(line, window_from(line, source, step, at_ns));
    const bool recurs = every_steps > 0 && !fault_schedule_is_spent(&source->schedule);
    source->next_step = recurs ? MAX(step, 1) + every_steps : 0;
    source->next_ns = time_add(at_ns, interval_ns);
    all->horizon_ns = MIN(all->horizon_ns, source->next_ns);
    all->revision++;
}

void timelines_extend(struct fault_timelines *all)
{
    const int64_t horizon_ns = all->horizon_ns;
    all->horizon_ns = NEVER;
    for (size_t n = 0; n < all->nodes.count; n++) {
        struct fault_timeline *line = all->nodes.items[n];
        for (size_t i = 0; i < line->sources.count; i++) {
            struct window_source *source = &line->sources.items[i];
            if (source->next_ns <= horizon_ns) begin(all, line, source, source->next_ns);
            all->horizon_ns = MIN(all->horizon_ns, source->next_ns);
        }
        all->effort_left -= 1 + (int64_t)(line->sources.count + line->windows.count) / 4;
    }
}

static void add_source(struct fault_timelines *all, struct fault_timeline *line,
                       const struct fault *fault, uint32_t node)
{
    const struct fault_schedule schedule = fault_schedule_make(all->plan->scenario, fault, node);
    VECTOR_PUSH(line->sources, (struct window_source){schedule, fault->at.step, NEVER});
}

/* Whether it strikes one of its nodes at other times than the next. */
static bool tells_nodes_apart(const struct fault *fault)
{
    const bool has_own_intervals =
        fault->every.recurs && fault->every.interval.kind != DISTRIBUTION_CONSTANT;
    return fault->history || fault->picked < fault->nodes.count || has_own_intervals ||
           (fault->probability < 1 && !fault_acts_on_messages(fault));
}

/* A job that waits for every trainer feels all that happens to any. So the strikes of those without
 * a timeline are dealt to their stand-ins, in each sample anew. */
static void add_sources_of_others(struct fault_timelines *all, struct fault_timeline *line,
                                  const struct fault *fault)
{
    const struct job *job = all->plan->job;
    if (!job_waits_for_trainers(job) || job_has_quorum(job) || !tells_nodes_apart(fault)) return;
    uint32_t takers = 0;
    uint32_t place = UINT32_MAX;
    for (uint32_t t = 0; t < all->trainers->count; t++) {
        const struct stand_in taker = all->trainers->items[t];
        if (taker.weight == 1 || !node_set_has(&fault->nodes, taker.node)) continue;
        if (taker.node == line->node) place = takers;
        takers++;
    }
    if (place == UINT32_MAX) return;
    all->effort_left -= fault->nodes.count;
    FOR_EACH_NODE (node, &fault->nodes) {
        if (all->effort_left < 0) return;
        struct random deal = random_stream(all->seed, RANDOM_FAULT, node, 0);
        if (random_bits(&deal) % takers == place &&
            cluster_role(&job->cluster, node) == ROLE_TRAINER &&
            !stand_ins_has(all->trainers, node))
            add_source(all, line, fault, node);
    }
}

static void add_sources(struct fault_timelines *all, struct fault_timeline *line)
{
    const struct scenario *scenario = all->plan->scenario;
    all->effort_left -= (int64_t)scenario->faults.count;
    for (size_t i = 0; i < scenario->faults.count; i++) {
        const struct fault *fault = &scenario->faults.items[i];
        if (i + 1 == all->left_out || !(KNOWN_KINDS >> fault->kind & 1) ||
            !node_set_has(&fault->nodes, line->node))
            continue;
        add_source(all, line, fault, line->node);
        add_sources_of_others(all, line, fault);
    }
    /* Only now, since the windows point at them. */
    for (size_t i = 0; i < line->sources.count; i++) {
        struct window_source *source = &line->sources.items[i];
        const int64_t first_ns = fault_schedule_first_ns(&source->schedule);
        if (source->schedule.fault->at.kind == MOMENT_TIME && first_ns != NEVER)
            begin(all, line, source, first_ns);
    }
}

struct fault_timelines timelines_make(const struct plan *plan, const struct stand_ins *trainers,
                                      uint16_t left_out, uint32_t sample, int64_t effort)
{
    static const double STRETCHES[] = {1, 1.06, 0.94, 1.04, 0.96, 1.02, 0.98};
    return (struct fault_timelines){.plan = plan,
                                    .trainers = trainers,
                                    .left_out = left_out,
                                    .seed = plan->scenario->seed + sample,
                                    .stretch = STRETCHES[sample % COUNT_OF(STRETCHES)],
                                    .revision = 1,
                                    .horizon_ns = NEVER,
                                    .effort_left = effort};
}

struct fault_timeline *timeline_of(struct fault_timelines *all, uint32_t node)
{
    for (size_t i = 0; i < all->nodes.count; i++)
        if (all->nodes.items[i]->node == node) return all->nodes.items[i];
    const struct cluster *cluster = &all->plan->job->cluster;
    struct fault_timeline *line = NEW(struct fault_timeline);
    *line = (struct fault_timeline){node, cluster_index(cluster, node),
                                    plan_node_setup(all->plan, node)};
    for (enum duration_kind kind = 0; kind < DURATION_KINDS; kind++)
        line->draws[kind] = random_stream(all->plan->scenario->seed, RANDOM_DURATION,
                                          cluster_random_owner(cluster, node), kind);
    if (cluster_role(cluster, node) == ROLE_TRAINER)
        line->last_step = all->plan->job->steps[line->index];
    add_sources(all, line);
    VECTOR_PUSH(all->nodes, line);
    return line;
}

void timelines_free(struct fault_timelines *all)
{
    for (size_t n = 0; n < all->nodes.count; n++) {
        struct fault_timeline *line = all->nodes.items[n];
        for (size_t i = 0; i < line->sources.count; i++) free(line->sources.items[i].hits.items);
        free(line->sources.items);
        free(line->windows.items);
        free(line);
    }
    free(all->nodes.items);
}

static bool is_due(const struct fault_timeline *line, const struct window_source *source,
                   int64_t at_ns)
{
    return source->next_step > 0 && line->step + line->skipped >= source->next_step &&
           at_ns != NEVER;
}

void timeline_reach_step(struct fault_timelines *all, struct fault_timeline *line, uint32_t step,
                         int64_t at_ns)
{
    if (step != line->step) line->step_ns = at_ns;
    line->step = step;
    all->effort_left -= (int64_t)(line->sources.count + line->windows.count) / 4;
    for (size_t i = 0; i < line->windows.count; i++) {
        struct fault_window *window = &line->windows.items[i];
        if (window->last_step == 0 || step + line->skipped <= window->last_step) continue;
        window->last_step = 0;
        window->until_ns = at_ns;
        all->revision++;
    }
    for (size_t i = 0; i < line->sources.count; i++) {
        struct window_source *source = &line->sources.items[i];
        if (source->schedule.fault->at.messages == 0 && is_due(line, source, at_ns))
            begin(all, line, source, at_ns);
    }
}

void timeline_reach_message(struct fault_timelines *all, struct fault_timeline *line, unsigned type,
                            int64_t at_ns)
{
    all->effort_left -= (int64_t)line->sources.count / 16;
    for (size_t i = 0; i < line->sources.count; i++) {
        struct window_source *source = &line->sources.items[i];
        const struct moment *at = &source->schedule.fault->at;
        if (at->messages >> type & 1 && is_due(line, source, at_ns))
            begin(all, line, source, at_ns + (at->kind == MOMENT_AFTER));
    }
}
