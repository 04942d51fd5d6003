#include "sim/forecast/steady_state.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"

/* The pace is taken over a period of so many steps of each trainer. */
enum { PERIOD_STEPS = 16 };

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

/* In steps a period. Its own steps have begun and ended at other times than the period. */
static double own_pace(const struct agenda *agenda, const struct fault_timeline *line)
{
    if (line->step <= line->was_at_step) return 0;
    return (double)(line->step - line->was_at_step) *
           (double)(agenda->now_ns - agenda->period.began_ns) /
           (double)MAX(1, line->step_ns - line->was_at_ns);
}

/* Where nodes wait for each other, they go at one pace, even those that are absent. */
static double pace_of(const struct agenda *agenda, const struct fault_timeline *line)
{
    const struct job *job = agenda->job;
    const bool counts_pushes =
        cluster_shard(&job->cluster, line->node) != NO_NODE && !job_has_barrier(job);
    if (!job_waits_for_trainers(job) || counts_pushes) return own_pace(agenda, line);
    double sum = 0;
    uint32_t count = 0;
    for (size_t i = 0; i < agenda->timelines.nodes.count; i++) {
        const struct fault_timeline *other = agenda->timelines.nodes.items[i];
        if (cluster_role(&job->cluster, other->node) != ROLE_TRAINER) continue;
        sum += own_pace(agenda, other);
        count += other->step > other->was_at_step;
    }
    return sum / MAX(1, count);
}

static int64_t count_periods_in(const struct agenda *agenda, const struct fault_timeline *line,
                                int64_t steps)
{
    return (int64_t)((double)steps / MAX(1, pace_of(agenda, line)));
}

static int64_t period_length_ns(const struct agenda *agenda)
{
    const double length_ns = (double)(agenda->now_ns - agenda->period.began_ns);
    const int64_t stretched_ns =
        time_from_double(length_ns * (agenda->lacks_nodes ? 1 : agenda->timelines.stretch));
    return MAX(1, stretched_ns);
}

/* Saves are part of the rhythm only if the period has several. Otherwise each is gone through. */
static int64_t count_periods_to_save(const struct agenda *agenda)
{
    const struct period every = agenda->job->checkpoint_every;
    if (agenda->period.saves > 0) return agenda->period.saves > 1 ? INT64_MAX : 0;
    if (every.steps == 0)
        return (time_add(agenda->saved_ns, every.ns) - agenda->now_ns) / period_length_ns(agenda);
    int64_t periods = INT64_MAX;
    for (size_t i = 0; i < agenda->timelines.nodes.count; i++) {
        const struct fault_timeline *line = agenda->timelines.nodes.items[i];
        if (cluster_shard(&agenda->job->cluster, line->node) != COORDINATOR ||
            line->step <= line->was_at_step)
            continue;
        const uint32_t steps_left =
            every.steps - 1 - (line->step + line->skipped - 1) % every.steps;
        periods = MIN(periods, count_periods_in(agenda, line, steps_left));
    }
    return periods;
}

/* How many whole periods fit before anything changes. */
static int64_t count_periods(const struct agenda *agenda)
{
    const int64_t period_ns = period_length_ns(agenda);
    int64_t periods = (MIN(TIME_MAX, next_change_ns(agenda)) - agenda->now_ns) / period_ns;
    for (size_t i = 0; i < agenda->timelines.nodes.count; i++) {
        const struct fault_timeline *line = agenda->timelines.nodes.items[i];
        if (line->step < line->was_at_step) return 0;
        if (line->step > line->was_at_step)
            periods = MIN(periods, count_periods_in(agenda, line, timeline_steady_steps(line)));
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
    for (size_t i = 0; i < agenda->timelines.nodes.count; i++)
        agenda->timelines.nodes.items[i]->step_ns += by_ns;
    agenda->progress_ns = agenda->now_ns += by_ns;
}

static void pass_over(struct agenda *agenda, int64_t periods)
{
    for (size_t i = 0; i < agenda->timelines.nodes.count; i++) {
        struct fault_timeline *line = agenda->timelines.nodes.items[i];
        line->skipped += (uint32_t)((double)periods * pace_of(agenda, line) + 0.5);
    }
    if (agenda->job->total_steps > 0)
        agenda->reduced.total_steps -= (uint32_t)(periods * agenda->period.weighted_steps);
    put_off(agenda, periods * period_length_ns(agenda));
    agenda->timelines.is_estimated = true;
}

void steady_state_skip(struct agenda *agenda)
{
    if (agenda->period.steps < PERIOD_STEPS * agenda->trainers.count) return;
    /* The job's first period lacks the end of a step, and so gives no pace. One period is left
     * unskipped, since some nodes are ahead of others. */
    const int64_t before_change = agenda->period.began_ns > 0 ? count_periods(agenda) - 1 : 0;
    const int64_t before_save = count_periods_to_save(agenda);
    const int64_t periods = MIN(before_change, before_save);
    if (periods > 0) pass_over(agenda, periods);
    agenda->period = (struct steady_period){agenda->now_ns};
    for (size_t i = 0; i < agenda->timelines.nodes.count; i++) {
        struct fault_timeline *line = agenda->timelines.nodes.items[i];
        line->was_at_step = line->step;
        line->was_at_ns = line->step_ns;
    }
    for (size_t i = 0; i < agenda->alarms.count; i++)
        agenda->alarms.items[i]->was_at_ns = agenda->alarms.items[i]->at_ns;
}

void steady_state_note_save(struct agenda *agenda)
{
    for (size_t i = 0; i < agenda->timelines.nodes.count; i++)
        agenda->timelines.nodes.items[i]->saved_skipped = agenda->timelines.nodes.items[i]->skipped;
    agenda->saved_total_steps = agenda->reduced.total_steps;
    agenda->saved_ns = agenda->now_ns;
    agenda->period.saves++;
}

void steady_state_roll_back(struct agenda *agenda)
{
    for (size_t i = 0; i < agenda->timelines.nodes.count; i++)
        agenda->timelines.nodes.items[i]->skipped = agenda->timelines.nodes.items[i]->saved_skipped;
    agenda->reduced.total_steps = agenda->saved_total_steps;
    agenda->saved_ns = agenda->now_ns;
}
