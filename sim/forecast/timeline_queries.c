/* What a node's windows mean for it. */
#include "sim/forecast/fault_timeline.h"

#include "src/base/duration.h"

/* ---- What is to come ---- */

int64_t timeline_steady_steps(const struct fault_timeline *line)
{
    const uint32_t present = line->step + line->skipped;
    uint32_t step = line->last_step > 0 ? line->last_step : UINT32_MAX;
    for (size_t i = 0; i < line->sources.count; i++)
        if (line->sources.items[i].next_step > 0)
            step = MIN(step, line->sources.items[i].next_step);
    FOR_EACH_WINDOW (window, line)
        if (window->last_step > 0) step = MIN(step, window->last_step);
    return (int64_t)step - present;
}

int64_t timeline_steady_until(const struct fault_timeline *line, int64_t from_ns)
{
    int64_t until_ns = line->setup.start_ns > from_ns ? line->setup.start_ns : NEVER;
    FOR_EACH_WINDOW (window, line) {
        const int64_t edge_ns = window->from_ns > from_ns ? window->from_ns : window->until_ns;
        if (edge_ns > from_ns) until_ns = MIN(until_ns, edge_ns);
    }
    return until_ns;
}

int64_t timelines_steady_until(const struct fault_timelines *all, int64_t from_ns)
{
    int64_t until_ns = all->horizon_ns;
    for (size_t i = 0; i < all->nodes.count; i++) {
        const int64_t own_ns = timeline_steady_until(all->nodes.items[i], from_ns);
        until_ns = MIN(until_ns, own_ns);
    }
    return until_ns;
}

int64_t timeline_next(const struct fault_timeline *line, enum fault_kind kind, int64_t from_ns)
{
    int64_t next_ns = NEVER;
    FOR_EACH_WINDOW (window, line)
        if (window->kind == kind && window->from_ns >= from_ns)
            next_ns = MIN(next_ns, window->from_ns);
    return next_ns;
}

/* ---- A node at one time ---- */

/* A crash of a node that is down starts its wait again, unless that was for good. */
int64_t timeline_up_ns(const struct fault_timeline *line, int64_t at_ns)
{
    int64_t up_ns = 0;
    FOR_EACH_WINDOW (window, line) {
        if (window->kind != FAULT_CRASH || window->from_ns > at_ns) continue;
        const bool is_pause = window->source->schedule.fault->kind == FAULT_PAUSE;
        if (!is_pause && window->until_ns == NEVER) return NEVER;
        if (!is_pause || window->from_ns >= up_ns) up_ns = window->until_ns;
    }
    return MAX(at_ns, up_ns);
}

bool timeline_is_frozen(const struct fault_timeline *line, int64_t at_ns)
{
    FOR_EACH_WINDOW (window, line)
        if (window->kind == FAULT_CRASH && window->from_ns == at_ns)
            return window->source->schedule.fault->kind == FAULT_PAUSE;
    return false;
}

bool timeline_survives(const struct fault_timeline *line, int64_t from_ns, int64_t until_ns)
{
    const int64_t crashes_ns = timeline_next(line, FAULT_CRASH, from_ns);
    return timeline_up_ns(line, from_ns) == from_ns &&
           (crashes_ns == NEVER || crashes_ns > until_ns);
}

int64_t timeline_awake_ns(const struct fault_timeline *line, int64_t at_ns)
{
    at_ns = MAX(at_ns, line->setup.start_ns);
    for (int64_t before_ns = -1; before_ns != at_ns;) {
        before_ns = at_ns;
        FOR_EACH_WINDOW (window, line)
            if (window->kind == FAULT_PAUSE && window_holds(window, at_ns) &&
                timeline_survives(line, window->from_ns, at_ns))
                at_ns = window->until_ns;
    }
    return at_ns;
}

int64_t timeline_draw(const struct fault_timelines *all, struct fault_timeline *line,
                      enum duration_kind kind)
{
    const bool is_own = kind == DURATION_COMPUTE || kind == DURATION_UPDATE;
    return distribution_draw(is_own ? line->setup.work : &all->plan->scenario->durations[kind],
                             &line->draws[kind], line->index);
}

int64_t timeline_stretch(const struct fault_timeline *line, int64_t at_ns, double work_ns)
{
    FOR_EACH_WINDOW (window, line)
        if (window->kind == FAULT_SLOW && window_holds(window, at_ns))
            work_ns *= window->source->schedule.fault->factor;
    return time_from_double(work_ns);
}

int64_t timeline_work_ends_ns(const struct fault_timeline *line, int64_t from_ns, int64_t work_ns)
{
    for (;;) {
        from_ns = timeline_awake_ns(line, from_ns);
        const int64_t ends_ns = time_add(from_ns, work_ns);
        const int64_t pauses_ns = timeline_next(line, FAULT_PAUSE, time_add(from_ns, 1));
        if (pauses_ns >= ends_ns) return ends_ns;
        work_ns -= pauses_ns - from_ns;
        from_ns = pauses_ns;
    }
}

int64_t timeline_crossing_ns(const struct fault_timeline *line, double bytes)
{
    const double bandwidth = line->setup.bandwidth;
    return bandwidth > 0 ? time_from_double(bytes / bandwidth * SECOND) : 0;
}
