/* The starts and crashes of the nodes that hold a shard: its server, and any standby. */
#include "sim/forecast/ps_forecast.h"

#include "src/base/fatal.h"

static void start(void *context)
{
    struct copy_forecast *copy = context;
    struct shard_forecast *shard = copy->shard;
    const bool has_manager = shard->forecast->agenda->job->replicas > 0;
    if (has_manager) failover_forecast_note_start(copy);
    if (copy == primary_of(shard) && copy->life.starts == 1)
        shard_forecast_begin_serving(shard);
    else if (!has_manager)
        rollback_forecast_restarted(shard);
}

static void crash(void *context)
{
    struct copy_forecast *copy = context;
    struct shard_forecast *shard = copy->shard;
    struct agenda *agenda = shard->forecast->agenda;
    copy->has_shard = copy->life.starts == 0;
    if (agenda->job->replicas > 0) failover_forecast_note_crash(copy);
    if (copy == primary_of(shard)) shard_forecast_forget_work(shard);
    if (primary_of(shard)->life.is_up) return;

    int64_t back_ns = timeline_up_ns(shard->line, agenda->now_ns);
    if (shard->is_in_sync)
        back_ns = MIN(back_ns, timeline_up_ns(standby_of(shard)->life.line, agenda->now_ns));
    agenda_observe(agenda, (struct observation){.kind = OBS_CRASHED,
                                                .node = shard->place,
                                                .until_ns = back_ns,
                                                .incarnation = copy->life.starts});
}

void server_forecast_add(struct shard_forecast *shard)
{
    static const struct life_handlers HANDLERS = {.start = start, .crash = crash};
    struct agenda *agenda = shard->forecast->agenda;
    const struct cluster *cluster = &agenda->job->cluster;
    ASSERT(cluster_copies(cluster) <= SHARD_COPIES_MAX);
    for (uint32_t c = 0; c < cluster_copies(cluster); c++) {
        struct copy_forecast *copy = &shard->copies[c];
        struct fault_timeline *line =
            timeline_of(&agenda->timelines, cluster_copy(cluster, shard->line->index, c));
        *copy = (struct copy_forecast){
            shard, {line, &HANDLERS, copy}, .has_shard = true, .reported_ns = PSIM_NEVER};
        agenda_add_life(agenda, &copy->life);
    }
    if (agenda->job->replicas > 0) failover_forecast_add(shard);
}
