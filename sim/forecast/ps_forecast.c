#include "sim/forecast/ps_forecast.h"

enum outcome ps_forecast_run(struct agenda *agenda)
{
    struct ps_forecast *self = NEW(struct ps_forecast);
    self->agenda = agenda;
    for (uint32_t s = 0; s < agenda->shards.count; s++) shard_forecast_add(self, s);
    for (uint32_t t = 0; t < agenda->trainers.count; t++) trainer_forecast_add(self, t);
    coordinator_forecast_add(self);
    const enum outcome outcome = agenda_run(agenda);
    coordinator_forecast_resign(self);
    for (uint32_t s = 0; s < agenda->shards.count; s++) {
        free(self->shards[s].tasks.items);
        free(self->shards[s].held_pulls.items);
        free(self->shards[s].log.items);
    }
    free(self);
    return outcome;
}
