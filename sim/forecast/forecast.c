#include "sim/forecast/forecast.h"

#include "sim/forecast/ps_forecast.h"
#include "sim/forecast/ring_forecast.h"
#include "src/ps/barrier/barriers.h"

static bool knows_rules_of(const struct plan *plan)
{
    const struct job *job = plan->job;
    for (size_t i = 0; i < plan->scenario->faults.count; i++)
        if (plan->scenario->faults.items[i].at.ordinal > 0) return false;
    const bool is_sound = job->runtime == RUNTIME_PSIM && job->barrier.type == &sound_barrier;
    return plan->scenario->clock != CLOCK_WALL &&
           cluster_copies(&job->cluster) <= SHARD_COPIES_MAX && (is_sound || !job_has_barrier(job));
}

bool forecast_setup_init(struct forecast_setup *setup, const struct plan *plan)
{
    setup->plan = plan;
    return knows_rules_of(plan) && stand_ins_choose(plan, ROLE_TRAINER, &setup->trainers) &&
           stand_ins_choose(plan, ROLE_SERVER, &setup->shards);
}

struct forecast forecast_make(const struct forecast_setup *setup, uint16_t left_out,
                              uint32_t sample)
{
    const struct job *job = setup->plan->job;
    struct agenda agenda = {
        timelines_make(setup->plan, &setup->trainers, left_out, sample, FORECAST_EFFORT), job,
        setup->trainers, setup->shards};
    agenda_begin(&agenda);
    const enum outcome outcome =
        job_has_ring(job) ? ring_forecast_run(&agenda) : ps_forecast_run(&agenda);
    const struct forecast forecast = {outcome, agenda.now_ns, agenda.timelines.is_random,
                                      agenda.timelines.is_estimated,
                                      FORECAST_EFFORT - agenda.timelines.effort_left};
    agenda_free(&agenda);
    return forecast;
}
