/* Checkpoints, and the rollback to one after a server has restarted. */
#include "sim/forecast/ps_forecast.h"

#include "sim/forecast/steady_state.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"

bool rollback_forecast_checkpoint_is_due(const struct ps_forecast *forecast, uint32_t version,
                                         uint32_t updates)
{
    const struct agenda *agenda = forecast->agenda;
    const struct period every = agenda->job->checkpoint_every;
    if (forecast->rollback.unsaved > 0 && !job_has_barrier(agenda->job)) return false;
    if (every.steps > 0)
        return (version + forecast->shards[0].line->skipped) % every.steps < updates;
    return agenda->now_ns - agenda->saved_ns >= every.ns;
}

void rollback_forecast_begin_checkpoint(struct ps_forecast *forecast, uint32_t version)
{
    forecast->rollback.being_saved.version = version;
    forecast->rollback.unsaved = forecast->agenda->shards.count;
}

void rollback_forecast_saved(struct shard_forecast *shard)
{
    struct ps_forecast *forecast = shard->forecast;
    struct rollback_forecast *self = &forecast->rollback;
    if (shard->place == COORDINATOR) {
        steady_state_note_save(forecast->agenda);
        self->being_saved.steps_done = shard->steps_done;
        for (uint32_t t = 0; t < forecast->agenda->trainers.count; t++)
            self->being_saved.progress[t] = forecast->coordinator.members[t].progress;
    }
    if (self->unsaved > 0 && --self->unsaved == 0) self->durable = self->being_saved;
}

static void trainer_told(const struct open_call *command)
{
    const struct trainer_forecast *trainer = command->callee;
    struct agenda *agenda = trainer->forecast->agenda;
    if (command->status != STATUS_OK)
        agenda_observe(agenda, (struct observation){.kind = OBS_UNREACHABLE,
                                                    .peer = agenda->shards.count + trainer->place});
}

static void count_loaded_shard(struct ps_forecast *forecast)
{
    struct rollback_forecast *self = &forecast->rollback;
    struct agenda *agenda = forecast->agenda;
    ASSERT(self->awaited > 0);
    if (--self->awaited > 0) return;
    agenda_observe(agenda, (struct observation){.kind = OBS_RECOVERED,
                                                .step = self->durable.version,
                                                .generation = self->generation});
    for (uint32_t t = 0; t < agenda->trainers.count; t++) {
        forecast->coordinator.members[t].progress = self->durable.progress[t];
        const struct call_route route = {forecast->shards[0].line, forecast->trainers[t].life.line,
                                         MESSAGE_COMMAND, &agenda->job->rpc};
        agenda_call(agenda,
                    (struct open_call){route, .callee = &forecast->trainers[t],
                                       .on_arrival = trainer_forecast_recall,
                                       .on_end = trainer_told, .generation = self->generation});
    }
    steady_state_roll_back(agenda);
    self->unsaved = self->being_saved.version = 0;

    shard_forecast_begin_serving(&forecast->shards[0]);
}

void rollback_forecast_restored(struct shard_forecast *shard)
{
    struct ps_forecast *forecast = shard->forecast;
    shard->version = forecast->rollback.durable.version;
    shard->steps_done = forecast->rollback.durable.steps_done;
    agenda_observe(forecast->agenda,
                   (struct observation){.kind = OBS_LOADED, .node = shard->place});
    if (shard->place == COORDINATOR)
        count_loaded_shard(forecast);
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
    const struct shard_forecast *coordinator = command->caller;
    shard_forecast_abort_unless_ok(command);
    count_loaded_shard(coordinator->forecast);
}

static void count_listing(struct ps_forecast *forecast)
{
    ASSERT(forecast->rollback.awaited > 0);
    if (--forecast->rollback.awaited > 0) return;
    forecast->rollback.awaited = forecast->agenda->shards.count;
    shard_forecast_command_others(
        forecast, (struct open_call){.on_arrival = load_as_told, .on_end = other_shard_loaded});
    shard_forecast_add_task(&forecast->shards[0], (struct shard_task){DURATION_RESTORE});
}

static void list_as_told(const struct open_call *command)
{
    struct shard_forecast *shard = command->callee;
    shard_forecast_stop_serving(shard);
    shard->generation = command->generation;
    agenda_answer(shard->forecast->agenda, command->id, (struct call_answer){0});
}

static void other_shard_listed(const struct open_call *command)
{
    const struct shard_forecast *coordinator = command->caller;
    shard_forecast_abort_unless_ok(command);
    count_listing(coordinator->forecast);
}

static void open_generation(struct ps_forecast *forecast)
{
    shard_forecast_stop_serving(&forecast->shards[0]);
    forecast->shards[0].generation = ++forecast->rollback.generation;
    forecast->rollback.awaited = forecast->agenda->shards.count;
    agenda_observe(forecast->agenda, (struct observation){.kind = OBS_RECOVERING});
    shard_forecast_command_others(
        forecast, (struct open_call){.on_arrival = list_as_told, .on_end = other_shard_listed});
    count_listing(forecast);
}

/* The join is never answered: the rollback reaches the server, or its attempts run out. */
static void admit_server(const struct open_call *join)
{
    struct shard_forecast *shard = join->caller;
    if (shard->generation == 0) open_generation(shard->forecast);
}

void rollback_forecast_restarted(struct shard_forecast *shard)
{
    struct ps_forecast *forecast = shard->forecast;
    const struct call_route route = {shard->line, forecast->shards[0].line, MESSAGE_JOIN,
                                     &forecast->agenda->job->rpc};
    shard->generation = 0;
    if (shard->place == COORDINATOR)
        open_generation(forecast);
    else
        agenda_call(forecast->agenda,
                    (struct open_call){route, .caller = shard, .on_arrival = admit_server,
                                       .on_end = shard_forecast_abort_unless_ok});
}
