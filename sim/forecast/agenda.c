#include "sim/forecast/agenda.h"

#include "sim/forecast/steady_state.h"
#include "src/base/duration.h"

void agenda_begin(struct agenda *self)
{
    self->lacks_nodes = stand_ins_are_fewer(&self->trainers) || stand_ins_are_fewer(&self->shards);
    self->timelines.is_estimated = self->lacks_nodes;
    self->reduced = *self->job;
    self->saved_total_steps = self->job->total_steps;
    self->reduced.cluster = (struct cluster){.servers = self->shards.count,
                                             .trainers = self->trainers.count,
                                             .managers = self->job->is_elastic};
    if (job_has_quorum(self->job)) {
        const uint32_t spare = self->job->cluster.trainers - self->job->barrier.quorum;
        self->reduced.barrier.quorum =
            self->trainers.count - stand_ins_count_within(&self->trainers, spare);
    }
    const struct workload workload = {.job = &self->reduced, .cluster = self->reduced.cluster};
    self->completion = self->timelines.plan->workload.create_completion(&workload);
}

void agenda_free(struct agenda *self)
{
    self->completion->destroy(self->completion);
    free(self->lives.items);
    free(self->alarms.items);
    free(self->calls.items);
    timelines_free(&self->timelines);
}

void agenda_rule(struct agenda *self, enum outcome outcome)
{
    if (self->outcome == OUTCOME_OPEN) self->outcome = outcome;
}

void agenda_observe(struct agenda *self, struct observation observation)
{
    agenda_rule(self, self->completion->observe(self->completion, &observation));
}

void agenda_observe_crash(struct agenda *self, const struct life *life, uint32_t place)
{
    agenda_observe(self, (struct observation){.kind = OBS_CRASHED,
                                              .node = place,
                                              .until_ns = timeline_up_ns(life->line, self->now_ns),
                                              .incarnation = life->starts});
}

/* ---- Lives and alarms ---- */

void agenda_add_life(struct agenda *self, struct life *life)
{
    life->crashed_ns = -1;
    VECTOR_PUSH(self->lives, life);
}

void agenda_add_alarm(struct agenda *self, struct alarm *alarm)
{
    alarm->at_ns = NEVER;
    VECTOR_PUSH(self->alarms, alarm);
}

static int64_t crashes_ns(const struct life *life)
{
    return timeline_next(life->line, FAULT_CRASH, life->crashed_ns + 1);
}

static int64_t life_next_ns(const struct life *life)
{
    const struct fault_timeline *line = life->line;
    const int64_t leaves_ns = life->has_left ? NEVER : timeline_next(line, FAULT_LEAVE, 0);
    const int64_t starts_ns = life->crashed_ns < 0 ? 0 : timeline_up_ns(line, life->crashed_ns);
    return MIN(crashes_ns(life), timeline_awake_ns(line, life->is_up ? leaves_ns : starts_ns));
}

static void crash(struct agenda *self, struct life *life)
{
    life->is_up = false;
    life->crashed_ns = crashes_ns(life);
    life->line->step = 0;
    life->line->idle_ns = 0;
    for (size_t i = 0; i < self->alarms.count; i++)
        if (self->alarms.items[i]->line == life->line) self->alarms.items[i]->at_ns = NEVER;
    agenda_reopen_calls(self, life->line);
}

static void advance_life(struct agenda *self, struct life *life)
{
    agenda_handler *handler = life->handlers->crash;
    if (crashes_ns(life) <= self->now_ns) {
        crash(self, life);
    } else if (life->is_up) {
        life->has_left = true;
        handler = life->handlers->leave;
    } else {
        life->is_up = true;
        life->starts++;
        self->progress_ns = self->now_ns;
        agenda_cancel_calls(self, life->line);
        handler = life->handlers->start;
    }
    life->next_ns = life_next_ns(life);
    if (handler) handler(life->context);
}

static void fire_alarm(struct agenda *self, struct alarm *alarm)
{
    alarm->at_ns = NEVER;
    if (alarm->kind == ALARM_WORK) self->progress_ns = self->now_ns;
    alarm->handler(alarm->context);
}

/* ---- In order ---- */

/* With none of the three, it is the timelines' horizon. */
struct agenda_item {
    int64_t at_ns;
    struct life *life;
    struct open_call *call;
    struct alarm *alarm;
};

/* A window that has opened may bring a life's next event nearer, or a silence. */
static void catch_up_with_timelines(struct agenda *self)
{
    for (size_t i = 0; i < self->lives.count; i++)
        self->lives.items[i]->next_ns = life_next_ns(self->lives.items[i]);
    for (size_t i = 0; i < self->alarms.count; i++) {
        struct alarm *alarm = self->alarms.items[i];
        if (alarm->kind == ALARM_WATCH && alarm->at_ns != NEVER) alarm->at_ns = self->now_ns;
    }
    self->revision = self->timelines.revision;
}

/* At one instant, lives come before calls, and calls before alarms. */
static struct agenda_item find_next(struct agenda *self)
{
    if (self->revision != self->timelines.revision) catch_up_with_timelines(self);
    struct agenda_item next = {self->timelines.horizon_ns};
    for (size_t i = 0; i < self->lives.count; i++) {
        struct life *life = self->lives.items[i];
        if (life->next_ns < next.at_ns) next = (struct agenda_item){life->next_ns, .life = life};
    }
    for (size_t i = 0; i < self->calls.count; i++) {
        struct open_call *call = &self->calls.items[i];
        const int64_t at_ns = agenda_call_next_ns(self, call);
        if (at_ns < next.at_ns) next = (struct agenda_item){at_ns, .call = call};
    }
    for (size_t i = 0; i < self->alarms.count; i++) {
        struct alarm *alarm = self->alarms.items[i];
        if (alarm->at_ns >= next.at_ns) continue;
        const int64_t at_ns = timeline_awake_ns(alarm->line, alarm->at_ns);
        if (at_ns < next.at_ns) next = (struct agenda_item){at_ns, .alarm = alarm};
    }
    self->timelines.effort_left -= 1 + (int64_t)(self->calls.count + self->alarms.count) / 32;
    return next;
}

/* Work, a restart and a pause are no stall while they last. */
static bool has_end_in_sight(const struct agenda *self)
{
    for (size_t i = 0; i < self->alarms.count; i++)
        if (self->alarms.items[i]->kind == ALARM_WORK && self->alarms.items[i]->at_ns != NEVER)
            return true;
    for (size_t i = 0; i < self->lives.count; i++) {
        const struct fault_timeline *line = self->lives.items[i]->line;
        const int64_t back_ns =
            MAX(line->idle_ns, timeline_awake_ns(line, timeline_up_ns(line, self->now_ns)));
        if (back_ns > self->now_ns && back_ns != NEVER) return true;
    }
    return false;
}

enum outcome agenda_run(struct agenda *self)
{
    const struct scenario *scenario = self->timelines.plan->scenario;
    while (self->outcome == OUTCOME_OPEN) {
        const struct agenda_item next = find_next(self);
        const bool is_overdue = next.at_ns > time_add(self->progress_ns, scenario->stall_limit_ns);
        if (self->timelines.effort_left < 0) return OUTCOME_OPEN;
        if (next.at_ns == NEVER || (is_overdue && !has_end_in_sight(self))) return OUTCOME_HUNG;
        if (next.at_ns > MIN(scenario->time_limit_ns, TIME_MAX)) return OUTCOME_STOPPED;
        self->now_ns = MAX(self->now_ns, next.at_ns);
        if (is_overdue) self->progress_ns = self->now_ns;
        if (next.life) advance_life(self, next.life);
        if (next.call) agenda_advance_call(self, next.call);
        if (next.alarm) fire_alarm(self, next.alarm);
        if (!next.life && !next.call && !next.alarm) timelines_extend(&self->timelines);
        steady_state_skip(self);
    }
    return self->outcome;
}
