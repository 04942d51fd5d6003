/* What server:0 decides: membership, ssp's bound, silence, and the steps of a barrier. The barrier
 * is the job's own, among the stand-ins. */
#include "sim/forecast/ps_forecast.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/ps/protocol/barrier_terms.h"

static const struct psim_barrier_type *barrier_type(const struct ps_forecast *forecast)
{
    return forecast->agenda->job->barrier.type;
}

/* ---- Membership, and ssp's bound ---- */

static void review_bound(struct ps_forecast *forecast)
{
    struct coordinator_forecast *self = &forecast->coordinator;
    const uint32_t before = self->slowest;
    self->slowest = UINT32_MAX;
    for (uint32_t t = 0; t < forecast->agenda->trainers.count; t++)
        if (self->members[t].is_member)
            self->slowest = MIN(self->slowest, self->members[t].progress);
    if (!job_has_bound(forecast->agenda->job) || self->slowest <= before) return;
    self->timeouts = 0;
    self->timeout.at_ns = NEVER;
    shard_forecast_serve_held_pulls(&forecast->shards[0]);
}

static void set_member(struct ps_forecast *forecast, uint32_t place, bool is_member)
{
    struct coordinator_forecast *self = &forecast->coordinator;
    self->members[place].is_member = is_member;
    self->members[place].arrived_for = 0;
    if (self->barrier)
        (is_member ? barrier_type(forecast)->join : barrier_type(forecast)->leave)(self->barrier,
                                                                                   place);
    review_bound(forecast);
}

static void turn_away(struct ps_forecast *forecast, uint32_t place)
{
    struct member_forecast *member = &forecast->coordinator.members[place];
    member->is_member = false;
    member->arrived_for = 0;
    if (member->latest.route.kind != MESSAGE_PUSH)
        agenda_answer(forecast->agenda, member->latest.id, (struct call_answer){STATUS_REJOIN});
}

static void start_clock(struct ps_forecast *forecast)
{
    struct alarm *timeout = &forecast->coordinator.timeout;
    if (timeout->at_ns == NEVER)
        timeout->at_ns =
            time_add(forecast->agenda->now_ns, forecast->agenda->job->barrier.timeout_ns);
}

bool coordinator_forecast_admits(struct ps_forecast *forecast, uint32_t step)
{
    const struct job *job = forecast->agenda->job;
    const bool admits =
        !job_has_bound(job) || step <= (uint64_t)forecast->coordinator.slowest + job->staleness;
    if (!admits) start_clock(forecast);
    return admits;
}

void coordinator_forecast_progressed(struct ps_forecast *forecast, uint32_t place, uint32_t step)
{
    struct member_forecast *member = &forecast->coordinator.members[place];
    member->progress = MAX(member->progress, step);
    review_bound(forecast);
}

static void time_out(void *context)
{
    struct ps_forecast *forecast = context;
    struct coordinator_forecast *self = &forecast->coordinator;
    const enum psim_timeout_policy policy = forecast->agenda->job->barrier.on_timeout;
    if (self->barrier) {
        barrier_type(forecast)->timer(self->barrier);
    } else if (policy_goes_on(policy)) {
        for (uint32_t t = 0; t < forecast->agenda->trainers.count; t++)
            if (self->members[t].progress == self->slowest) turn_away(forecast, t);
        review_bound(forecast);
    } else if (policy == PSIM_RETRY && self->timeouts++ < forecast->agenda->job->barrier.retries) {
        start_clock(forecast);
    } else {
        agenda_rule(forecast->agenda, OUTCOME_ABORTED);
    }
}

/* ---- Silence ---- */

void coordinator_forecast_note_beats(struct ps_forecast *forecast, uint32_t place)
{
    const struct trainer_forecast *trainer = &forecast->trainers[place];
    struct member_forecast *member = &forecast->coordinator.members[place];
    if (trainer->beats.every_ns == NEVER) return;
    const struct call_route route = {trainer->life.line, forecast->shards[0].line,
                                     MESSAGE_HEARTBEAT};
    struct heartbeats beats = trainer->beats;
    beats.heard_ns = member->heard_ns;
    member->heard_ns =
        heartbeats_heard_ns(&forecast->agenda->timelines, route, beats, forecast->agenda->now_ns);
}

static void check_silence(void *context)
{
    struct ps_forecast *forecast = context;
    struct coordinator_forecast *self = &forecast->coordinator;
    struct agenda *agenda = forecast->agenda;
    const int64_t timeout_ns = agenda->job->heartbeat.timeout_ns;
    self->silence.at_ns = time_add(agenda->now_ns, timeout_ns);
    for (uint32_t t = 0; t < agenda->trainers.count; t++) {
        if (!self->members[t].is_member) continue;
        coordinator_forecast_note_beats(forecast, t);
        const int64_t due_ns = time_add(self->members[t].heard_ns, timeout_ns);
        if (due_ns > agenda->now_ns) {
            self->silence.at_ns = MIN(self->silence.at_ns, due_ns);
        } else if (agenda->job->heartbeat.on_timeout == SILENCE_ABORT) {
            agenda_rule(agenda, OUTCOME_ABORTED);
        } else {
            turn_away(forecast, t);
            set_member(forecast, t, false);
        }
    }
}

/* ---- What the barrier may do ---- */

static struct ps_forecast *from_api(struct psim_server *api)
{
    return OWNER(api, struct ps_forecast, coordinator.api);
}

static int64_t api_now(struct psim_server *api)
{
    return from_api(api)->agenda->now_ns;
}

static void cancel_late_work(struct ps_forecast *forecast, uint32_t place)
{
    static const struct rpc_policy ONCE = {.deadline_ns = NEVER};
    const struct shard_forecast *shard = &forecast->shards[0];
    const struct call_route route = {shard->line, forecast->trainers[place].life.line,
                                     MESSAGE_COMMAND, &ONCE};
    agenda_call(forecast->agenda,
                (struct open_call){route, .callee = &forecast->trainers[place],
                                   .on_arrival = trainer_forecast_cancel,
                                   .step = shard->decided + 1, .generation = shard->generation});
}

static void api_open(struct psim_server *api, enum psim_phase phase)
{
    struct ps_forecast *forecast = from_api(api);
    if (phase == PSIM_FETCH) return;
    uint32_t gradients = 0;
    for (uint32_t t = 0; t < api->config.trainers; t++) {
        const struct member_forecast *member = &forecast->coordinator.members[t];
        if (member->arrived_for == forecast->shards[0].decided + 1)
            gradients += forecast->trainers[t].work.weight;
        else if (member->is_member && forecast->agenda->job->barrier.late == LATE_CANCEL)
            cancel_late_work(forecast, t);
    }
    shard_forecast_apply_step(forecast, gradients);
}

static void api_answer(struct psim_server *api, struct psim_arrival arrival,
                       enum psim_verdict verdict)
{
    struct ps_forecast *forecast = from_api(api);
    const struct open_call *latest = &forecast->coordinator.members[arrival.trainer].latest;
    if (message_is_barrier(latest->route.kind) && latest->step == arrival.step &&
        barrier_phase_of(latest->route.kind) == arrival.phase)
        agenda_answer(forecast->agenda, latest->id,
                      (struct call_answer){barrier_status_of(verdict)});
}

static void api_set_timer(struct psim_server *api, int64_t at_ns)
{
    from_api(api)->coordinator.timeout.at_ns = at_ns;
}

static void api_report_timeout(struct psim_server *api)
{
    (void)api;
}

static void api_evict(struct psim_server *api, uint32_t trainer)
{
    turn_away(from_api(api), trainer);
}

static void api_abort(struct psim_server *api)
{
    agenda_rule(from_api(api)->agenda, OUTCOME_ABORTED);
}

static void create_barrier(struct ps_forecast *forecast)
{
    ASSERT(!forecast->coordinator.barrier);
    const struct job *reduced = &forecast->agenda->reduced;
    forecast->coordinator.api =
        (struct psim_server){.config = barrier_config_of(reduced, forecast->shards[0].version + 1),
                             .now_ns = api_now,
                             .open = api_open,
                             .answer = api_answer,
                             .set_timer = api_set_timer,
                             .report_timeout = api_report_timeout,
                             .evict = api_evict,
                             .abort_job = api_abort};
    forecast->coordinator.barrier = barrier_type(forecast)->create(&forecast->coordinator.api);
}

/* ---- Requests ---- */

static void admit(struct ps_forecast *forecast, uint32_t place)
{
    struct coordinator_forecast *self = &forecast->coordinator;
    struct member_forecast *member = &self->members[place];
    const struct job *job = forecast->agenda->job;
    if (!member->is_member && job->total_steps > 0 && job_has_bound(job) &&
        self->slowest < UINT32_MAX)
        member->progress = MAX(member->progress, self->slowest);
    agenda_answer(forecast->agenda, member->latest.id,
                  (struct call_answer){.step = self->barrier ? forecast->shards[0].decided
                                                             : member->progress});
    set_member(forecast, place, true);
}

bool coordinator_forecast_serve(struct ps_forecast *forecast, const struct open_call *request)
{
    const uint32_t place = ((const struct trainer_forecast *)request->caller)->place;
    const enum message_kind kind = request->route.kind;
    struct member_forecast *member = &forecast->coordinator.members[place];
    member->heard_ns = forecast->agenda->now_ns;
    member->latest = *request;
    if (kind == MESSAGE_JOIN) {
        admit(forecast, place);
    } else if (kind == MESSAGE_COMPLETE) {
        agenda_answer(forecast->agenda, request->id, (struct call_answer){0});
        if (!job_awaits_finished(forecast->agenda->job)) set_member(forecast, place, false);
    } else if (!member->is_member) {
        agenda_answer(forecast->agenda, request->id, (struct call_answer){STATUS_REJOIN});
    } else if (message_is_barrier(kind)) {
        if (kind == MESSAGE_SEND_BARRIER) member->arrived_for = request->step;
        barrier_type(forecast)->arrive(
            forecast->coordinator.barrier,
            (struct psim_arrival){place, request->step, barrier_phase_of(request->route.kind)});
    } else {
        return false;
    }
    return true;
}

void coordinator_forecast_lead(struct ps_forecast *forecast, bool keeps_members)
{
    struct coordinator_forecast *self = &forecast->coordinator;
    const struct agenda *agenda = forecast->agenda;
    if (job_has_barrier(agenda->job)) create_barrier(forecast);
    self->timeout.line = self->silence.line = forecast->shards[0].line;
    for (uint32_t t = 0; t < agenda->trainers.count; t++) {
        struct member_forecast *member = &self->members[t];
        const uint32_t index = forecast->trainers[t].life.line->index;
        const bool is_member =
            keeps_members ? member->is_member : !job_excuses(agenda->job, index, agenda->now_ns);
        *member = (struct member_forecast){is_member, member->progress, .heard_ns = agenda->now_ns};
        if (!is_member && self->barrier) barrier_type(forecast)->leave(self->barrier, t);
    }
    review_bound(forecast);
    if (agenda->job->heartbeat.every_ns != NEVER)
        self->silence.at_ns = time_add(agenda->now_ns, agenda->job->heartbeat.timeout_ns);
}

void coordinator_forecast_resign(struct ps_forecast *forecast)
{
    struct coordinator_forecast *self = &forecast->coordinator;
    if (self->barrier) barrier_type(forecast)->destroy(self->barrier);
    self->barrier = NULL;
    self->timeout.at_ns = self->silence.at_ns = NEVER;
    self->timeouts = 0;
}

void coordinator_forecast_add(struct ps_forecast *forecast)
{
    struct coordinator_forecast *self = &forecast->coordinator;
    self->silence = (struct alarm){forecast->shards[0].line, check_silence, forecast, ALARM_WATCH};
    self->timeout = (struct alarm){forecast->shards[0].line, time_out, forecast};
    agenda_add_alarm(forecast->agenda, &self->silence);
    agenda_add_alarm(forecast->agenda, &self->timeout);
}
