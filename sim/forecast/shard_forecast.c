/* A shard's pushes, pulls and queue of work. */
#include "sim/forecast/ps_forecast.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <string.h>

static bool is_coordinator(const struct shard_forecast *self)
{
    return self->place == COORDINATOR;
}

static void observe(struct shard_forecast *self, enum observation_kind kind)
{
    agenda_observe(self->forecast->agenda, (struct observation){.kind = kind, .node = self->place});
}

/* Of a push, or of a checkpoint. */
static double bytes_of(const struct shard_forecast *self, enum duration_kind kind)
{
    const struct agenda *agenda = self->forecast->agenda;
    const struct layout *layout = &agenda->job->layout;
    const uint32_t shard = agenda->shards.items[self->place].node;
    if (kind != DURATION_UPDATE) return (double)layout_stored_bytes(layout, shard);
    return (double)(layout_shard_bytes(layout, shard) + self->row_bytes);
}

/* The trainer's link carries the parts of all shards. */
static int64_t carry(struct shard_forecast *self, const struct open_call *request)
{
    const struct agenda *agenda = self->forecast->agenda;
    const struct trainer_forecast *trainer = request->caller;
    const double bytes = bytes_of(self, DURATION_UPDATE);
    const int64_t own_ns =
        timeline_crossing_ns(request->route.from, bytes * agenda->job->cluster.servers);
    const int64_t shared_ns = timeline_crossing_ns(self->line, bytes * trainer->work.weight);
    int64_t *idle_ns = &self->link_idle_ns[request->route.kind == MESSAGE_PULL];
    *idle_ns = time_add(MAX(*idle_ns, agenda->now_ns), shared_ns);
    return MAX(*idle_ns, time_add(agenda->now_ns, own_ns));
}

/* ---- Commands ---- */

void shard_forecast_abort_unless_ok(const struct open_call *command)
{
    const struct shard_forecast *self = command->caller;
    if (command->status != STATUS_OK) agenda_rule(self->forecast->agenda, OUTCOME_ABORTED);
}

void shard_forecast_command_others(struct ps_forecast *forecast, struct open_call command)
{
    command.caller = &forecast->shards[0];
    command.generation = forecast->shards[0].generation;
    if (!command.on_end) command.on_end = shard_forecast_abort_unless_ok;
    for (uint32_t s = 1; s < forecast->agenda->shards.count; s++) {
        command.route = (struct call_route){forecast->shards[0].line, forecast->shards[s].line,
                                            MESSAGE_COMMAND, &forecast->agenda->job->rpc};
        command.callee = &forecast->shards[s];
        agenda_call(forecast->agenda, command);
    }
}

static bool obeys(const struct shard_forecast *self, const struct open_call *command)
{
    return self->is_serving && command->generation == self->generation;
}

/* ---- Work ---- */

static void begin_task(struct shard_forecast *self)
{
    struct agenda *agenda = self->forecast->agenda;
    const struct shard_task *task = &self->tasks.items[0];
    const struct trainer_forecast *pusher =
        task->request.route.kind == MESSAGE_PUSH ? task->request.caller : NULL;
    const double rate =
        task->kind == DURATION_UPDATE ? agenda->job->update_rate : agenda->job->checkpoint_rate;
    const double work_ns = (double)timeline_draw(&agenda->timelines, self->line, task->kind) +
                           (rate > 0 ? bytes_of(self, task->kind) / rate * SECOND : 0);

    self->task_ends.at_ns = timeline_work_ends_ns(
        self->line, MAX(agenda_just_after(agenda), task->not_before_ns),
        timeline_stretch(self->line, agenda->now_ns, work_ns * (pusher ? pusher->work.weight : 1)));
}

void shard_forecast_add_task(struct shard_forecast *self, struct shard_task task)
{
    VECTOR_PUSH(self->tasks, task);
    if (self->tasks.count == 1) begin_task(self);
}

/* It comes before the pushes that wait. */
static void save_next(struct shard_forecast *self, struct open_call command)
{
    const struct shard_task save = {DURATION_SAVE, command};
    shard_forecast_add_task(self, save);
    if (self->tasks.count < 3) return;
    memmove(&self->tasks.items[2], &self->tasks.items[1], (self->tasks.count - 2) * sizeof save);
    self->tasks.items[1] = save;
}

static void save_as_told(const struct open_call *command)
{
    if (obeys(command->callee, command)) save_next(command->callee, *command);
}

static void count_update(struct shard_forecast *self, uint32_t updates, uint32_t gradients)
{
    self->version += updates;
    self->steps_done += gradients;
    if (is_coordinator(self)) self->forecast->agenda->steps_done = self->steps_done;
    if (is_coordinator(self) && updates > 0) observe(self, OBS_TRAINED);
    if (job_is_spent(&self->forecast->agenda->reduced, self->steps_done)) observe(self, OBS_SPENT);
}

static void apply_push(struct shard_forecast *self, const struct open_call *push)
{
    const struct trainer_forecast *trainer = push->caller;
    const struct job *job = self->forecast->agenda->job;
    const uint32_t steps = job->mode->steps_per_push ? job->mode->steps_per_push(job) : 1;
    count_update(self, trainer->work.weight, trainer->work.weight * steps);
    if (!is_coordinator(self)) return;
    coordinator_forecast_progressed(self->forecast, trainer->place, push->step);
    if (!rollback_forecast_checkpoint_is_due(self->forecast, self->version, trainer->work.weight))
        return;
    rollback_forecast_begin_checkpoint(self->forecast, self->version);
    save_next(self, (struct open_call){0});
    shard_forecast_command_others(self->forecast, (struct open_call){.on_arrival = save_as_told});
}

static void begin_step(struct shard_forecast *self, int64_t at_ns)
{
    timeline_reach_step(&self->forecast->agenda->timelines, self->line, self->version + 1, at_ns);
}

/* The barrier's answers follow the start of the next step, and so share the fate of its faults. */
static void finish_sync_step(struct shard_forecast *self)
{
    const struct agenda *agenda = self->forecast->agenda;
    begin_step(self, agenda->now_ns);
    shard_forecast_serve_held_pulls(self);
    if (is_coordinator(self))
        agenda->job->barrier.type->updated(self->forecast->coordinator.barrier);
}

static bool is_saving(const struct shard_forecast *self)
{
    return self->tasks.count > 0 && self->tasks.items[0].kind == DURATION_SAVE;
}

static void end_task(void *context)
{
    struct shard_forecast *self = context;
    struct agenda *agenda = self->forecast->agenda;
    ASSERT(self->tasks.count > 0);
    const struct shard_task task = self->tasks.items[0];
    const bool is_sync = job_has_barrier(agenda->job);
    if (task.kind == DURATION_UPDATE && is_sync) count_update(self, 1, task.gradients);
    if (task.kind == DURATION_UPDATE && !is_sync) apply_push(self, &task.request);
    if (task.kind == DURATION_SAVE) rollback_forecast_saved(self);
    agenda_answer(agenda, task.request.id, (struct call_answer){0});
    memmove(self->tasks.items, self->tasks.items + 1, --self->tasks.count * sizeof task);

    if (task.kind == DURATION_RESTORE)
        rollback_forecast_restored(self);
    else if (!is_saving(self) && is_sync)
        finish_sync_step(self);
    else if (!is_saving(self))
        begin_step(self, agenda_just_after(agenda));
    if (self->tasks.count > 0 && self->task_ends.at_ns == NEVER) begin_task(self);
}

/* ---- A barrier's steps ---- */

static void take_step(struct shard_forecast *self, const struct open_call *decision, bool saves)
{
    if (decision->step <= self->decided) return;
    self->decided = decision->step;
    shard_forecast_add_task(self,
                            (struct shard_task){DURATION_UPDATE, .gradients = decision->gradients});
    if (saves) shard_forecast_add_task(self, (struct shard_task){DURATION_SAVE});
}

static void apply_decision(const struct open_call *command)
{
    struct shard_forecast *self = command->callee;
    agenda_answer(self->forecast->agenda, command->id, (struct call_answer){0});
    take_step(self, command, command->step == self->forecast->rollback.being_saved.version);
}

static void apply_as_told(const struct open_call *command)
{
    if (obeys(command->callee, command))
        failover_forecast_commit(command->callee, command, apply_decision);
}

static void announce(const struct open_call *decision)
{
    struct shard_forecast *self = decision->callee;
    shard_forecast_command_others(self->forecast,
                                  (struct open_call){.on_arrival = apply_as_told,
                                                     .step = decision->step,
                                                     .gradients = decision->gradients});
    const bool saves = rollback_forecast_checkpoint_is_due(self->forecast, decision->step, 1);
    if (saves) rollback_forecast_begin_checkpoint(self->forecast, decision->step);
    take_step(self, decision, saves);
}

void shard_forecast_apply_step(struct ps_forecast *forecast, uint32_t gradients)
{
    struct shard_forecast *self = &forecast->shards[COORDINATOR];
    const struct open_call decision = {
        .callee = self, .step = self->decided + 1, .gradients = gradients};
    failover_forecast_commit(self, &decision, announce);
}

/* ---- Requests ---- */

static bool may_pull(struct shard_forecast *self, const struct open_call *pull)
{
    if (!job_has_barrier(self->forecast->agenda->job))
        return !is_coordinator(self) || coordinator_forecast_admits(self->forecast, pull->step);
    return pull->step <= self->version && !is_saving(self);
}

static void serve_pull(struct shard_forecast *self, const struct open_call *pull)
{
    if (may_pull(self, pull))
        agenda_answer(self->forecast->agenda, pull->id,
                      (struct call_answer){STATUS_OK, self->version, carry(self, pull)});
    else
        VECTOR_PUSH(self->held_pulls, *pull);
}

void shard_forecast_serve_held_pulls(struct shard_forecast *self)
{
    /* Those that stay held go back in at or before the place that they came from. */
    const size_t count = self->held_pulls.count;
    self->held_pulls.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct open_call pull = self->held_pulls.items[i];
        serve_pull(self, &pull);
    }
}

static void serve(const struct open_call *request)
{
    struct shard_forecast *self = request->callee;
    struct agenda *agenda = self->forecast->agenda;
    const enum message_kind kind = request->route.kind;
    if (!self->is_serving) return;
    if (request->generation != self->generation && kind != MESSAGE_JOIN)
        agenda_answer(agenda, request->id, (struct call_answer){STATUS_REJOIN});
    else if (is_coordinator(self) && coordinator_forecast_serve(self->forecast, request))
        return;
    else if (kind == MESSAGE_PULL)
        serve_pull(self, request);
    else if (job_has_barrier(agenda->job))
        agenda_answer(agenda, request->id,
                      (struct call_answer){.not_before_ns = carry(self, request)});
    else
        shard_forecast_add_task(
            self, (struct shard_task){DURATION_UPDATE, *request, carry(self, request)});
}

void shard_forecast_serve(const struct open_call *request)
{
    if (request->route.kind == MESSAGE_PUSH || request->route.kind == MESSAGE_JOIN)
        failover_forecast_commit(request->callee, request, serve);
    else
        serve(request);
}

/* ---- Its life ---- */

static void resume_serving(struct shard_forecast *self, bool keeps_members)
{
    self->is_serving = true;
    self->decided = self->version;
    agenda_reopen_calls(self->forecast->agenda, self->line);
    if (is_coordinator(self)) coordinator_forecast_lead(self->forecast, keeps_members);
    begin_step(self, agenda_just_after(self->forecast->agenda));
}

void shard_forecast_begin_serving(struct shard_forecast *self)
{
    resume_serving(self, false);
}

void shard_forecast_take_over(struct shard_forecast *self)
{
    self->version = MAX(self->version, self->decided);
    observe(self, OBS_CAUGHT_UP);
    count_update(self, 0, 0);
    resume_serving(self, true);
    if (is_coordinator(self) && job_has_barrier(self->forecast->agenda->job) && self->version > 0)
        shard_forecast_command_others(
            self->forecast, (struct open_call){.on_arrival = apply_as_told, .step = self->version});
}

void shard_forecast_forget_work(struct shard_forecast *self)
{
    self->is_serving = false;
    self->standby_call = 0;
    self->tasks.count = self->held_pulls.count = self->log.count = 0;
    self->task_ends.at_ns = NEVER;
    if (is_coordinator(self)) coordinator_forecast_resign(self->forecast);
}

void shard_forecast_stop_serving(struct shard_forecast *self)
{
    shard_forecast_forget_work(self);
    self->is_in_sync = false;
    self->review.at_ns = self->forecast->agenda->now_ns;
    agenda_cancel_calls(self->forecast->agenda, self->line);
}

void shard_forecast_add(struct ps_forecast *forecast, uint32_t place)
{
    struct agenda *agenda = forecast->agenda;
    struct fault_timeline *line = timeline_of(&agenda->timelines, agenda->shards.items[place].node);
    struct shard_forecast *self = &forecast->shards[place];
    *self = (struct shard_forecast){forecast, place, line,
                                    .task_ends = {line, end_task, self, ALARM_WORK}};
    const struct sparse_traffic *rows = agenda->job->layout.pretend_rows;
    if (rows)
        self->row_bytes = sparse_traffic_bytes(
            rows, sparse_traffic_rows(rows, 0, (struct step_span){1, 1}, line->index));
    agenda_add_alarm(agenda, &self->task_ends);
    server_forecast_add(self);
}
