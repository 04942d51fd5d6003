#include "sim/forecast/ring_forecast.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"

static void begin_step(struct ring_member *self);
static void join(struct ring_member *self, enum reason_to_join reason);

static const struct job *job_of(const struct ring_member *self)
{
    return self->ring->agenda->job;
}

static uint32_t last_step_of(const struct ring_member *self)
{
    return timeline_last_step(self->life.line);
}

static void observe(struct ring_member *self, struct observation observation)
{
    observation.node = self->place;
    agenda_observe(self->ring->agenda, observation);
}

static void stop_reducing(struct ring_member *self)
{
    self->is_reducing = false;
    self->hop = 0;
    self->timeout.at_ns = NEVER;
}

static void give_up(struct ring_member *self, bool is_fatal)
{
    self->state = MEMBER_HAS_STOPPED;
    stop_reducing(self);
    step_work_cancel(&self->work);
    agenda_cancel_calls(self->ring->agenda, self->life.line);
    observe(self, (struct observation){.kind = OBS_GAVE_UP,
                                       .is_fatal = is_fatal || !job_is_tolerant(job_of(self))});
}

static void break_up(struct ring_member *self, enum reason_to_join reason)
{
    self->is_recalled = true;
    if (self->state != MEMBER_JOINS && !self->work.is_under_way) join(self, reason);
}

static bool may_try_again(struct ring_member *self)
{
    return job_reforms_ring(job_of(self)) && self->failures++ <= job_of(self)->barrier.retries;
}

/* ---- Hops ---- */

/* Of the trainers that the members stand for. */
static uint32_t count_contributors(const struct ring_member *self)
{
    uint32_t count = 0;
    for (uint32_t t = 0; t < self->ring->agenda->trainers.count; t++) {
        const struct ring_member *other = &self->ring->members[t];
        if (self->members >> t & 1 && self->version < last_step_of(other))
            count += other->work.weight;
    }
    return count;
}

static bool take_awaited_chunk(struct ring_member *self)
{
    for (size_t i = 0; i < self->inbox.count; i++) {
        const struct chunk_label chunk = self->inbox.items[i];
        if (chunk.epoch != self->epoch || chunk.step != self->version + 1 || chunk.hop != self->hop)
            continue;
        self->inbox.items[i] = self->inbox.items[--self->inbox.count];
        return true;
    }
    return false;
}

static void send_chunk(struct ring_member *self);

static void circulate(struct ring_member *self)
{
    const uint32_t hops = job_ring_hops(job_of(self), (uint32_t)__builtin_popcount(self->members));
    while (self->hop < hops) {
        if (!take_awaited_chunk(self)) return;
        if (++self->hop < hops) send_chunk(self);
    }
    stop_reducing(self);
    self->has_gradient = false;
    self->failures = 0;
    self->ring->agenda->steps_done = self->steps_done += count_contributors(self);
    self->version++;
    begin_step(self);
}

static void take_chunk(const struct open_call *chunk)
{
    struct ring_member *self = chunk->callee;
    if (self->state == MEMBER_HAS_STOPPED) return;
    agenda_answer(self->ring->agenda, chunk->id, (struct call_answer){0});
    VECTOR_PUSH(self->inbox, (struct chunk_label){chunk->epoch, chunk->step, chunk->hop});
    if (self->is_reducing) circulate(self);
}

static void chunk_answered(const struct open_call *chunk)
{
    struct ring_member *self = chunk->caller;
    if (chunk->status == STATUS_OK || self->state != MEMBER_WORKS) return;
    if (may_try_again(self))
        break_up(self, JOINS_TO_GO_ON);
    else
        give_up(self, false);
}

/* The time of a chunk's bytes, and of the hops that the stand-ins' shorter ring lacks. */
static int64_t carrying_ns(const struct ring_member *self, const struct ring_member *neighbour)
{
    const struct agenda *agenda = self->ring->agenda;
    const double trainers = agenda->job->cluster.trainers;
    const double hops = (trainers - 1) / (agenda->trainers.count - 1);
    const double bytes = hops * (double)layout_dense_bytes(&agenda->job->layout) / trainers /
                         MAX(1, agenda->job->ring_rounds);
    const int64_t own_ns = timeline_crossing_ns(self->life.line, bytes);
    const int64_t its_ns = timeline_crossing_ns(neighbour->life.line, bytes);
    return time_from_double((double)MAX(own_ns, its_ns) + (hops - 1) * self->ring->latency_ns);
}

static void send_chunk(struct ring_member *self)
{
    struct agenda *agenda = self->ring->agenda;
    ASSERT(self->members >> self->place & 1 && self->members != 1U << self->place);
    uint32_t right = self->place;
    do right = (right + 1) % agenda->trainers.count;
    while (!(self->members >> right & 1));
    struct ring_member *neighbour = &self->ring->members[right];
    const struct call_route route = {self->life.line, neighbour->life.line, MESSAGE_CHUNK,
                                     &agenda->job->rpc};
    const int64_t sent_ns = time_add(agenda->now_ns, carrying_ns(self, neighbour));
    agenda_call(agenda, (struct open_call){route, .caller = self, .callee = neighbour,
                                           .on_arrival = take_chunk, .on_end = chunk_answered,
                                           .sent_ns = sent_ns, .step = self->version + 1,
                                           .epoch = self->epoch, .hop = self->hop});
    self->timeout.at_ns = time_add(agenda->now_ns, agenda->job->barrier.timeout_ns);
}

static void time_out(void *context)
{
    struct ring_member *self = context;
    if (may_try_again(self))
        break_up(self, JOINS_AFTER_TIMEOUT);
    else
        give_up(self, true);
}

/* ---- Steps ---- */

static void reduce(struct ring_member *self)
{
    self->is_reducing = true;
    if (self->members != 1U << self->place) send_chunk(self);
    circulate(self);
}

static void computed(void *context, bool has_failed)
{
    struct ring_member *self = context;
    self->has_gradient = !has_failed;
    if (has_failed)
        give_up(self, false);
    else if (self->is_recalled)
        join(self, JOINS_TO_GO_ON);
    else
        reduce(self);
}

static bool has_steps_left(const struct ring_member *self)
{
    const struct job *job = job_of(self);
    if (job_is_spent(&self->ring->agenda->reduced, self->steps_done)) return false;
    if (self->members == 1U << self->place || job_awaits_finished(job))
        return self->version < last_step_of(self);
    return job->total_steps == 0 ? self->version + self->life.line->skipped < job->most_steps
                                 : count_contributors(self) > 0;
}

static void finish(struct ring_member *self)
{
    if (job_is_spent(&self->ring->agenda->reduced, self->steps_done))
        observe(self, (struct observation){.kind = OBS_SPENT});
    observe(self, (struct observation){.kind = OBS_FINISHED});
    if (job_of(self)->is_elastic) join(self, JOINS_AT_THE_END);
    self->state = MEMBER_IS_DONE;
}

static void begin_step(struct ring_member *self)
{
    if (!has_steps_left(self))
        finish(self);
    else if (self->is_recalled)
        join(self, JOINS_TO_GO_ON);
    else if (self->version < last_step_of(self))
        step_work_begin(&self->work, self->version + 1, 1);
    else
        reduce(self);
}

/* ---- Forming again ---- */

static void take_place(struct ring_member *self)
{
    self->state = MEMBER_WORKS;
    self->held_epoch = self->epoch;
    if (self->has_gradient)
        computed(self, false);
    else
        begin_step(self);
}

static void copied(const struct open_call *pull)
{
    struct ring_member *self = pull->caller;
    const struct ring_member *source = pull->callee;
    if (pull->status == STATUS_OK) {
        self->version = pull->step;
        self->steps_done = source->steps_done;
        self->has_gradient = false;
        self->failures = 0;
        take_place(self);
    } else if (may_try_again(self)) {
        join(self, JOINS_TO_GO_ON);
    } else {
        give_up(self, false);
    }
}

static void joined(const struct open_call *call)
{
    struct ring_member *self = call->caller;
    struct agenda *agenda = self->ring->agenda;
    const struct rendezvous_forecast *rendezvous = &self->ring->rendezvous;
    if (call->status != STATUS_OK) {
        give_up(self, false);
        return;
    }
    if (call->answered_step != rendezvous->epoch) {
        join(self, JOINS_TO_GO_ON);
        return;
    }
    observe(self, (struct observation){.kind = OBS_REJOINING});
    agenda_cancel_calls(agenda, self->life.line);
    self->epoch = rendezvous->epoch;
    self->members = rendezvous->in_ring;
    self->is_recalled = rendezvous->has_recalled;
    const struct open_call *source = &rendezvous->joins[rendezvous->source];
    if (source->step == self->version &&
        (self->version == 0 || source->epoch == self->held_epoch)) {
        take_place(self);
        return;
    }
    self->state = MEMBER_COPIES;
    const struct call_route route = {self->life.line, source->route.from, MESSAGE_PULL,
                                     &agenda->job->rpc};
    agenda_call(agenda, (struct open_call){route, .caller = self, .callee = source->caller,
                                           .on_end = copied, .step = source->step});
}

static void join(struct ring_member *self, enum reason_to_join reason)
{
    struct agenda *agenda = self->ring->agenda;
    if (reason != JOINS_AT_THE_END) agenda_cancel_calls(agenda, self->life.line);
    stop_reducing(self);
    self->state = MEMBER_JOINS;
    const struct call_route route = {self->life.line, self->ring->rendezvous.line, MESSAGE_JOIN,
                                     &agenda->job->rpc};
    agenda_call(agenda,
                (struct open_call){route, .caller = self, .on_arrival = rendezvous_forecast_arrive,
                                   .on_end = joined, .step = self->version,
                                   .epoch = self->held_epoch, .reason = reason});
}

void ring_member_recall(const struct open_call *command)
{
    struct ring_member *self = command->callee;
    agenda_answer(self->ring->agenda, command->id, (struct call_answer){0});
    const bool is_in_ring = self->state == MEMBER_COPIES || self->state == MEMBER_WORKS;
    if (is_in_ring && command->epoch >= self->epoch) break_up(self, JOINS_TO_GO_ON);
}

/* ---- Lives ---- */

static void start(void *context)
{
    struct ring_member *self = context;
    self->version = self->steps_done = self->epoch = self->held_epoch = self->failures = 0;
    self->has_gradient = false;
    self->inbox.count = 0;
    if (self->life.has_left) {
        self->state = MEMBER_HAS_STOPPED;
        observe(self, (struct observation){.kind = OBS_FINISHED});
    } else if (job_of(self)->is_elastic) {
        join(self, JOINS_TO_GO_ON);
    } else if (self->life.starts > 1) {
        give_up(self, true);
    } else {
        take_place(self);
    }
}

static void crash(void *context)
{
    struct ring_member *self = context;
    step_work_cancel(&self->work);
    stop_reducing(self);
    agenda_observe_crash(self->ring->agenda, &self->life, self->place);
}

static void leave(void *context)
{
    struct ring_member *self = context;
    self->life.line->last_step = 0;
    if (!self->work.is_under_way || job_of(self)->cluster.heters > 0) return;
    step_work_cancel(&self->work);
    begin_step(self);
}

static void add_member(struct ring_forecast *ring, uint32_t place)
{
    static const struct life_handlers HANDLERS = {start, crash, leave};
    struct agenda *agenda = ring->agenda;
    const struct stand_in stand_in = agenda->trainers.items[place];
    struct fault_timeline *line = timeline_of(&agenda->timelines, stand_in.node);
    struct ring_member *self = &ring->members[place];
    *self = (struct ring_member){ring,
                                 place,
                                 {line, &HANDLERS, self},
                                 {agenda, line, stand_in.weight, self, computed},
                                 {line, time_out, self},
                                 .members = UINT32_MAX >> (32 - agenda->trainers.count)};
    agenda_add_life(agenda, &self->life);
    agenda_add_alarm(agenda, &self->timeout);
    step_work_add(&self->work);
}

enum outcome ring_forecast_run(struct agenda *agenda)
{
    struct ring_forecast *self = NEW(struct ring_forecast);
    self->agenda = agenda;
    self->latency_ns = (double)distribution_mean(&agenda->timelines.plan->scenario->latency, 0);
    if (agenda->job->is_elastic) rendezvous_forecast_add(self);
    for (uint32_t t = 0; t < agenda->trainers.count; t++) add_member(self, t);
    const enum outcome outcome = agenda_run(agenda);
    for (uint32_t t = 0; t < agenda->trainers.count; t++) free(self->members[t].inbox.items);
    free(self);
    return outcome;
}
