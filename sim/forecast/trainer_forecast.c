/* The round of a trainer's exchanges with the servers, in any mode. */
#include "sim/forecast/ps_forecast.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"

static void exchange(struct trainer_forecast *self, enum message_kind kind, uint32_t step);

static const struct job *job_of(const struct trainer_forecast *self)
{
    return self->forecast->agenda->job;
}

static uint32_t last_step_of(const struct trainer_forecast *self)
{
    return timeline_last_step(self->life.line);
}

static void observe(struct trainer_forecast *self, struct observation observation)
{
    observation.node = self->forecast->agenda->shards.count + self->place;
    agenda_observe(self->forecast->agenda, observation);
}

static void drop_everything(struct trainer_forecast *self)
{
    agenda_cancel_calls(self->forecast->agenda, self->life.line);
    step_work_cancel(&self->work);
    self->awaited = 0;
}

static void stop_beating(struct trainer_forecast *self)
{
    self->beats.stop_ns = MIN(self->beats.stop_ns, self->forecast->agenda->now_ns);
}

static void join(struct trainer_forecast *self)
{
    drop_everything(self);
    if (self->beats.stop_ns != NEVER) {
        coordinator_forecast_note_beats(self->forecast, self->place);
        self->beats = (struct heartbeats){self->forecast->agenda->now_ns,
                                          job_of(self)->heartbeat.every_ns, NEVER};
    }
    self->state = TRAINER_JOINS;
    observe(self, (struct observation){.kind = OBS_REJOINING});
    exchange(self, MESSAGE_JOIN, 0);
}

static void finish(struct trainer_forecast *self)
{
    drop_everything(self);
    stop_beating(self);
    self->state = TRAINER_IS_DONE;
    if (job_of(self)->runtime != RUNTIME_PADDLE2) exchange(self, MESSAGE_COMPLETE, self->step);
    observe(self, (struct observation){.kind = OBS_FINISHED, .generation = self->generation});
}

static void give_up(struct trainer_forecast *self)
{
    drop_everything(self);
    stop_beating(self);
    self->state = TRAINER_HAS_GIVEN_UP;
    observe(self,
            (struct observation){.kind = OBS_GAVE_UP, .is_fatal = !job_is_tolerant(job_of(self))});
}

static void compute(struct trainer_forecast *self)
{
    ASSERT(self->step < last_step_of(self));
    const uint32_t count = MIN(job_threads(job_of(self)), last_step_of(self) - self->step);
    self->step += count;
    step_work_begin(&self->work, self->step, count);
}

/* ---- With a barrier ---- */

static void begin_sync_step(struct trainer_forecast *self)
{
    if (self->pulled_step < self->decided_step) {
        exchange(self, MESSAGE_PULL, self->decided_step);
    } else if (self->pulled_step >= last_step_of(self)) {
        finish(self);
    } else {
        self->step = self->pulled_step;
        compute(self);
    }
}

static void go_on_in_sync(struct trainer_forecast *self, const struct open_call *call)
{
    const enum message_kind kind = call->route.kind;
    self->rejections = call->status == STATUS_INVALID ? self->rejections + 1 : 0;
    if (self->rejections > job_of(self)->barrier.retries) {
        give_up(self);
    } else if (self->rejections > 0) {
        exchange(self, kind, self->step);
    } else if (kind == MESSAGE_PUSH) {
        exchange(self, MESSAGE_SEND_BARRIER, self->step);
    } else if (kind == MESSAGE_JOIN || kind == MESSAGE_SEND_BARRIER) {
        self->owes_fetch = kind == MESSAGE_SEND_BARRIER && call->status == STATUS_OK;
        self->decided_step =
            kind == MESSAGE_JOIN ? self->step : MAX(self->decided_step, self->step);
        exchange(self, MESSAGE_PULL, self->decided_step);
    } else if (kind == MESSAGE_PULL && self->owes_fetch) {
        exchange(self, MESSAGE_FETCH_BARRIER, self->step);
    } else {
        self->owes_fetch = false;
        begin_sync_step(self);
    }
}

/* ---- With exchanges in the background ---- */

static bool exchanges_in_background(const struct job *job)
{
    if (job->mode->trainers_optimize) return true;
    if (job->mode->always_has_threads) return false;
    return job->communicator.enabled || job->runtime == RUNTIME_PADDLE2;
}

/* That a trainer may have computed and not pushed, before it waits. */
static uint32_t most_unpushed_steps(const struct job *job)
{
    const uint32_t batch = job->mode->steps_per_push(job);
    if (job->mode->trainers_optimize) return batch;
    return job->communicator.enabled ? batch + job->communicator.queue_size
                                     : batch * PADDLE_PUSHES_AT_ONCE;
}

/* It computes on until the steps that it has not pushed fill its queue. */
static void go_on_in_background(struct trainer_forecast *self)
{
    const struct job *job = job_of(self);
    const uint32_t batch = job->mode->steps_per_push(job);
    const bool is_done = self->step >= last_step_of(self);
    if (self->work.is_under_way) return;
    if (job_trains_alone(job)) self->pushed_step = self->step;
    if (self->awaited == 0 && self->step - self->pushed_step >= (is_done ? 1 : batch)) {
        self->pushed_step = MIN(self->step, self->pushed_step + batch);
        exchange(self, MESSAGE_PUSH, self->pushed_step);
    }
    if (is_done && self->awaited == 0) finish(self);
    if (!is_done && self->step - self->pushed_step < most_unpushed_steps(job)) compute(self);
}

/* ---- In any mode ---- */

static void go_on(struct trainer_forecast *self, const struct open_call *call)
{
    const enum message_kind kind = call->route.kind;
    const bool has_more = self->pushed_step < last_step_of(self) && self->step < last_step_of(self);
    if (job_has_barrier(job_of(self)))
        go_on_in_sync(self, call);
    else if (kind != MESSAGE_PULL && has_more)
        exchange(self, MESSAGE_PULL, self->step);
    else if (exchanges_in_background(job_of(self)))
        go_on_in_background(self);
    else if (has_more)
        compute(self);
    else
        finish(self);
}

static void answered(const struct open_call *call)
{
    struct trainer_forecast *self = call->caller;
    if (call->status == STATUS_REJOIN) {
        join(self);
        return;
    }
    if (self->state == TRAINER_IS_DONE) return;
    if (call->status == STATUS_TIMED_OUT && !job_shrugs_off(job_of(self), call->route.kind)) {
        give_up(self);
        return;
    }
    if (call->route.kind == MESSAGE_JOIN) {
        self->state = TRAINER_WORKS;
        self->generation = self->forecast->shards[0].generation;
        self->step = self->pushed_step = call->answered_step;
    }
    if (call->route.kind == MESSAGE_PULL && call->callee == self->forecast->shards)
        self->pulled_step = call->answered_step;
    ASSERT(self->awaited > 0);
    if (--self->awaited > 0) return;
    if (call->route.kind == MESSAGE_JOIN && self->life.has_left)
        finish(self);
    else
        go_on(self, call);
}

static void exchange(struct trainer_forecast *self, enum message_kind kind, uint32_t step)
{
    struct agenda *agenda = self->forecast->agenda;
    const struct rpc_policy *policy =
        message_is_barrier(kind) ? &agenda->job->barrier.rpc : &agenda->job->rpc;
    self->awaited = PS_PROTOCOL.messages[kind].carries_values ? agenda->shards.count : 1;
    for (uint32_t s = 0; s < self->awaited; s++) {
        struct shard_forecast *shard = &self->forecast->shards[s];
        const struct call_route route = {self->life.line, shard->line, kind, policy};
        agenda_call(agenda,
                    (struct open_call){route, .caller = self, .callee = shard,
                                       .on_arrival = shard_forecast_serve, .on_end = answered,
                                       .step = step, .generation = self->generation});
    }
}

static void computed(void *context, bool has_failed)
{
    struct trainer_forecast *self = context;
    if (has_failed)
        give_up(self);
    else if (exchanges_in_background(job_of(self)))
        go_on_in_background(self);
    else
        exchange(self, MESSAGE_PUSH, self->step);
}

void trainer_forecast_recall(const struct open_call *command)
{
    struct trainer_forecast *self = command->callee;
    const bool is_gone = self->state == TRAINER_HAS_GIVEN_UP;
    agenda_answer(self->forecast->agenda, command->id,
                  (struct call_answer){is_gone ? STATUS_FAILED : STATUS_OK});
    if (is_gone || command->generation <= self->generation) return;
    self->generation = command->generation;
    join(self);
}

void trainer_forecast_cancel(const struct open_call *command)
{
    struct trainer_forecast *self = command->callee;
    agenda_answer(self->forecast->agenda, command->id, (struct call_answer){0});
    if (self->state != TRAINER_WORKS || command->generation != self->generation ||
        command->step <= self->decided_step)
        return;
    self->decided_step = command->step;
    if (!self->work.is_under_way || command->step < self->step) return;
    drop_everything(self);
    exchange(self, MESSAGE_PULL, self->decided_step);
}

static void start(void *context)
{
    struct trainer_forecast *self = context;
    self->generation = 0;
    join(self);
}

static void crash(void *context)
{
    struct trainer_forecast *self = context;
    struct agenda *agenda = self->forecast->agenda;
    stop_beating(self);
    agenda_observe_crash(agenda, &self->life, agenda->shards.count + self->place);
}

static void leave(void *context)
{
    struct trainer_forecast *self = context;
    self->life.line->last_step = 0;
    if (self->state != TRAINER_WORKS) return;
    if (!exchanges_in_background(job_of(self))) {
        finish(self);
    } else if (self->work.is_under_way && job_of(self)->cluster.heters == 0) {
        step_work_cancel(&self->work);
        self->step = MAX(self->pushed_step, self->step - 1);
        go_on_in_background(self);
    }
}

void trainer_forecast_add(struct ps_forecast *forecast, uint32_t place)
{
    static const struct life_handlers HANDLERS = {start, crash, leave};
    struct agenda *agenda = forecast->agenda;
    const struct stand_in stand_in = agenda->trainers.items[place];
    struct fault_timeline *line = timeline_of(&agenda->timelines, stand_in.node);
    struct trainer_forecast *self = &forecast->trainers[place];
    *self = (struct trainer_forecast){
        forecast,
        place,
        {line, &HANDLERS, self},
        {agenda, line, stand_in.weight, self, computed},
        .beats = {.first_ns = NEVER},
    };
    agenda_add_life(agenda, &self->life);
    step_work_add(&self->work);
}
