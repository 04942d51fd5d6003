#include "sim/forecast/steady_state.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"

/* The pace is taken over a period of so many steps of each trainer. */
enum { PERIOD_STEPS = 24 };

static bool is_older(const struct agenda *agenda, const struct open_call *call)
{
    return call->sent_ns < agenda->period.began_ns;
}

/* What has been due all through the period is no part of its rhythm, and keeps its time. */
static int64_t next_change_ns(const struct agenda *agenda)
{
    int64_t next_ns = timelines_steady_until(&agenda->timelines, agenda->period.began_ns);
    for (size_t i = 0; i < agenda->calls.count; i++) {
        const struct open_call *call = &agenda->calls.items[i];
        if (is_older(agenda, call)) next_ns = MIN(next_ns, open_call_next_ns(call));
    }
    for (size_t i = 0; i < agenda->alarms.count; i++) {
        const struct alarm *alarm = agenda->alarms.items[i];
        if (alarm->at_ns == alarm->was_at_ns && alarm->kind != ALARM_WATCH)
            next_ns = MIN(next_ns, alarm->at_ns);
    }
    return MIN(next_ns, agenda->timelines.plan->scenario->time_limit_ns);
}

/* Where nodes wait for each other, they go at one pace, even those that are absent. */
static int64_t pace_of(const struct agenda *agenda, const struct fault_timeline *line)
{
    const struct job *job = agenda->job;
    const bool counts_pushes =
        cluster_shard(&job->cluster, line->node) != NO_NODE && !job_has_barrier(job);
    if (!job_waits_for_trainers(job) || counts_pushes)
        return (int64_t)line->step - line->was_at_step;
    int64_t pace = 0;
    for (size_t i = 0; i < agenda->timelines.nodes.count; i++) {
        const struct fault_timeline *other = agenda->timelines.nodes.items[i];
        if (cluster_role(&job->cluster, other->node) == ROLE_TRAINER)
            pace = MAX(pace, (int64_t)other->step - other->was_at_step);
    }
    return pace;
}

/* How many whole periods fit before anything changes. */
static int64_t count_periods(const struct agenda *agenda)
{
    const int64_t period_ns = MAX(1, agenda->now_ns - agenda->period.began_ns);
    int64_t periods = (MIN(TIME_MAX, next_change_ns(agenda)) - agenda->now_ns) / period_ns;
    for (size_t i = 0; i < agenda->timelines.nodes.count; i++) {
        const struct fault_timeline *line = agenda->timelines.nodes.items[i];
        if (line->step < line->was_at_step) return 0;
        if (line->step > line->was_at_step)
            periods = MIN(periods, timeline_steady_steps(line) / MAX(1, pace_of(agenda, line)));
    }
    if (agenda->job->total_steps == 0) return periods;
    ASSERT(agenda->period.weighted_steps > 0);
    const int64_t steps_left = (int64_t)agenda->reduced.total_steps - agenda->steps_done;
    return MIN(periods, steps_left / agenda->period.weighted_steps);
}

static void put_off(struct agenda *agenda, int64_t by_ns)
{
    for (size_t i = 0; i < agenda->calls.count; i++) {
        struct open_call *call = &agenda->calls.items[i];
        if (is_older(agenda, call)) continue;
        call->sent_ns += by_ns;
        call->delays.answers_ns = time_add(call->delays.answers_ns, by_ns);
        call->revision = 0;
    }
    for (size_t i = 0; i < agenda->alarms.count; i++) {
        struct alarm *alarm = agenda->alarms.items[i];
        if (alarm->at_ns != alarm->was_at_ns && alarm->kind != ALARM_WATCH)
            alarm->at_ns = time_add(alarm->at_ns, by_ns);
    }
    agenda->progress_ns = agenda->now_ns += by_ns;
}

static void pass_over(struct agenda *agenda, int64_t periods)
{
    for (size_t i = 0; i < agenda->timelines.nodes.count; i++) {
        struct fault_timeline *line = agenda->timelines.nodes.items[i];
        line->skipped += (uint32_t)(periods * pace_of(agenda, line));
    }
    if (agenda->job->total_steps > 0)
        agenda->reduced.total_steps -= (uint32_t)(periods * agenda->period.weighted_steps);
    put_off(agenda, periods * (agenda->now_ns - agenda->period.began_ns));
}

void steady_state_skip(struct agenda *agenda)
{
    if (agenda->period.steps < PERIOD_STEPS * agenda->trainers.count) return;
    /* The job's first period lacks the end of a step, and so gives no pace. One period is left
     * unskipped, since some nodes are ahead of others. */
    const int64_t periods = agenda->period.began_ns > 0 ? count_periods(agenda) - 1 : 0;
    if (periods > 0) pass_over(agenda, periods);
    agenda->period = (struct steady_period){agenda->now_ns};
    for (size_t i = 0; i < agenda->timelines.nodes.count; i++)
        agenda->timelines.nodes.items[i]->was_at_step = agenda->timelines.nodes.items[i]->step;
    for (size_t i = 0; i < agenda->alarms.count; i++)
        agenda->alarms.items[i]->was_at_ns = agenda->alarms.items[i]->at_ns;
}

void steady_state_undo(struct agenda *agenda)
{
    for (size_t i = 0; i < agenda->timelines.nodes.count; i++)
        agenda->timelines.nodes.items[i]->skipped = 0;
    agenda->reduced.total_steps = agenda->job->total_steps;
}
