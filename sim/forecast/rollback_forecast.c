/* Checkpoints, and the rollback to one after a server has restarted. */
#include "sim/forecast/ps_forecast.h"

#include "sim/forecast/steady_state.h"
#include "src/base/duration.h"

bool rollback_forecast_begins_checkpoint(struct ps_forecast *job, uint32_t version,
                                         uint32_t updates)
{
    struct rollback_forecast *self = &job->rollback;
    const struct period every = job->agenda->job->checkpoint_every;
    const bool is_due = every.steps > 0 ? version % every.steps < updates
                                        : job->agenda->now_ns - self->saved_ns >= every.ns;
    if (!is_due || (self->unsaved > 0 && !job_has_barrier(job->agenda->job))) return false;
    self->being_saved.version = version;
    self->unsaved = job->agenda->shards.count;
    return true;
}

void rollback_forecast_saved(struct shard_forecast *shard)
{
    struct ps_forecast *job = shard->job;
    struct rollback_forecast *self = &job->rollback;
    if (shard->place == COORDINATOR) {
        self->saved_ns = job->agenda->now_ns;
        self->being_saved.steps_done = shard->steps_done;
        for (uint32_t t = 0; t < job->agenda->trainers.count; t++)
            self->being_saved.progress[t] = job->coordinator.members[t].progress;
    }
    if (self->unsaved > 0 && --self->unsaved == 0) self->durable = self->being_saved;
}

static void trainer_told(const struct open_call *command)
{
    const struct trainer_forecast *trainer = command->callee;
    struct agenda *agenda = trainer->job->agenda;
    if (command->status != STATUS_OK)
        agenda_observe(agenda, (struct observation){.kind = OBS_UNREACHABLE,
                                                    .peer = agenda->shards.count + trainer->place});
}

static void count_loaded_shard(struct ps_forecast *job)
{
    struct rollback_forecast *self = &job->rollback;
    struct agenda *agenda = job->agenda;
    if (--self->awaited > 0) return;
    agenda_observe(agenda, (struct observation){.kind = OBS_RECOVERED,
                                                .step = self->durable.version,
                                                .generation = self->generation});
    for (uint32_t t = 0; t < agenda->trainers.count; t++) {
        job->coordinator.members[t].progress = self->durable.progress[t];
        const struct call_route route = {job->shards[0].line, job->trainers[t].life.line,
                                         MESSAGE_COMMAND, &agenda->job->rpc};
        agenda_call(agenda,
                    (struct open_call){route, .callee = &job->trainers[t], trainer_forecast_recall,
                                       trainer_told, .generation = self->generation});
    }
    const struct period every = agenda->job->checkpoint_every;
    if (every.steps == 0 && every.ns == NEVER) steady_state_undo(agenda);
    self->unsaved = self->being_saved.version = 0;
    self->saved_ns = agenda->now_ns;
    shard_forecast_begin_serving(&job->shards[0]);
}

void rollback_forecast_restored(struct shard_forecast *shard)
{
    struct ps_forecast *job = shard->job;
    shard->version = job->rollback.durable.version;
    shard->steps_done = job->rollback.durable.steps_done;
    agenda_observe(job->agenda, (struct observation){.kind = OBS_LOADED, .node = shard->place});
    if (shard->place == COORDINATOR)
        count_loaded_shard(job);
    else
        shard_forecast_begin_serving(shard);
}

static void load_as_told(const struct open_call *command)
{
    struct shard_forecast *shard = command->callee;
    if (command->generation == shard->generation)
        shard_forecast_add_task(shard, (struct shard_task){DURATION_RESTORE, *command});
}

static void other_shard_loaded(const struct open_call *command)
{
    if (shard_forecast_accepts(command))
        count_loaded_shard(((struct shard_forecast *)command->caller)->job);
}

static void count_listing(struct ps_forecast *job)
{
    if (--job->rollback.awaited > 0) return;
    job->rollback.awaited = job->agenda->shards.count;
    shard_forecast_command_others(
        job, (struct open_call){.on_arrival = load_as_told, .on_end = other_shard_loaded});
    shard_forecast_add_task(&job->shards[0], (struct shard_task){DURATION_RESTORE});
}

static void list_as_told(const struct open_call *command)
{
    struct shard_forecast *shard = command->callee;
    shard_forecast_stop_serving(shard);
    shard->generation = command->generation;
    agenda_answer(shard->job->agenda, command->id, (struct call_answer){0});
}

static void other_shard_listed(const struct open_call *command)
{
    if (shard_forecast_accepts(command))
        count_listing(((struct shard_forecast *)command->caller)->job);
}

static void open_generation(struct ps_forecast *job)
{
    shard_forecast_stop_serving(&job->shards[0]);
    job->shards[0].generation = ++job->rollback.generation;
    job->rollback.awaited = job->agenda->shards.count;
    agenda_observe(job->agenda, (struct observation){.kind = OBS_RECOVERING});
    shard_forecast_command_others(
        job, (struct open_call){.on_arrival = list_as_told, .on_end = other_shard_listed});
    count_listing(job);
}

/* The join is never answered: the rollback reaches the server, or its attempts run out. */
static void admit_server(const struct open_call *join)
{
    struct shard_forecast *shard = join->caller;
    if (shard->generation == 0) open_generation(shard->job);
}

static void join_failed(const struct open_call *join)
{
    shard_forecast_accepts(join);
}

void rollback_forecast_restarted(struct shard_forecast *shard)
{
    struct ps_forecast *job = shard->job;
    const struct call_route route = {shard->line, job->shards[0].line, MESSAGE_JOIN,
                                     &job->agenda->job->rpc};
    shard->generation = 0;
    if (shard->place == COORDINATOR)
        open_generation(job);
    else
        agenda_call(job->agenda, (struct open_call){route, shard, NULL, admit_server, join_failed});
}
