/* A shard with a standby: what waits for that, and when the manager has it take over. */
#include "sim/forecast/ps_forecast.h"

#include "src/base/duration.h"

#include <string.h>

enum { BEATS_PER_SILENCE = 4 };

static struct call_route route_to_manager(struct copy_forecast *copy)
{
    return (struct call_route){copy->life.line, copy->shard->review.line, MESSAGE_HEARTBEAT};
}

/* ---- The standby ---- */

static void commit(struct shard_forecast *shard, size_t count)
{
    for (; count > 0 && shard->log.count > 0; count--) {
        const struct log_record record = shard->log.items[0];
        memmove(shard->log.items, shard->log.items + 1, --shard->log.count * sizeof record);
        record.then(&record.request);
    }
}

/* The primary goes on alone only once the manager knows. Until then, it ships nothing more. */
static void drop_standby(struct shard_forecast *shard)
{
    struct agenda *agenda = shard->forecast->agenda;
    const int64_t heard_ns =
        message_arrives_ns(&agenda->timelines, route_to_manager(primary_of(shard)), agenda->now_ns);
    if (heard_ns > time_add(agenda->now_ns, agenda->job->manager.silence_ns)) return;
    shard->is_in_sync = false;
    shard->standby_call = 0;
    shard->review.at_ns = agenda->now_ns;
    commit(shard, shard->log.count);
}

static void follow(const struct open_call *call)
{
    struct shard_forecast *shard = call->caller;
    struct agenda *agenda = shard->forecast->agenda;
    agenda_answer(agenda, call->id, (struct call_answer){0});
    timeline_reach_step(&agenda->timelines, call->route.to, call->step, agenda_just_after(agenda));
}

static void ship(struct shard_forecast *shard);

static void shipped(const struct open_call *call)
{
    struct shard_forecast *shard = call->caller;
    if (call->id != shard->standby_call) return;
    if (call->status != STATUS_OK) {
        drop_standby(shard);
        return;
    }
    shard->is_in_sync = standby_of(shard)->has_shard = true;
    commit(shard, call->records);
    shard->standby_call = 0;
    if (shard->log.count > 0) ship(shard);
}

/* The log; or, to a standby that is out of sync, the shard. */
static void ship(struct shard_forecast *shard)
{
    struct agenda *agenda = shard->forecast->agenda;
    if (shard->standby_call > 0) return;
    const struct call_route route = {shard->line, standby_of(shard)->life.line, MESSAGE_REPLICATE,
                                     &agenda->job->rpc};
    shard->standby_call =
        agenda_call(agenda, (struct open_call){route, .caller = shard, .on_arrival = follow,
                                               .on_end = shipped, .step = shard->version + 1,
                                               .records = (uint32_t)shard->log.count});
}

void failover_forecast_commit(struct shard_forecast *shard, const struct open_call *request,
                              call_handler *then)
{
    if (!shard->is_in_sync) {
        then(request);
        return;
    }
    VECTOR_PUSH(shard->log, (struct log_record){*request, then});
    ship(shard);
}

/* ---- The manager ---- */

static int64_t find_lost_ns(struct copy_forecast *copy)
{
    struct agenda *agenda = copy->shard->forecast->agenda;
    const int64_t silence_ns = agenda->job->manager.silence_ns;
    if (copy->reported_ns != NEVER)
        return time_add(copy->reported_ns, agenda->job->manager.failover_ns);
    const struct heartbeats beats = {copy->started_ns, silence_ns / BEATS_PER_SILENCE, NEVER,
                                     copy->heard_ns};
    copy->heard_ns =
        heartbeats_heard_ns(&agenda->timelines, route_to_manager(copy), beats, agenda->now_ns);
    return time_add(copy->heard_ns, silence_ns);
}

static void hand_over(struct shard_forecast *shard, struct copy_forecast *successor)
{
    struct copy_forecast *former = primary_of(shard);
    shard_forecast_stop_serving(shard);
    former->has_shard = false;
    if (former->life.is_up) former->reported_ns = NEVER;
    shard->line = shard->task_ends.line = successor->life.line;
    agenda_reroute_calls(shard->forecast->agenda, former->life.line, shard->line);
    if (successor->has_shard)
        shard_forecast_take_over(shard);
    else
        rollback_forecast_restarted(shard);
    successor->has_shard = true;
}

static bool is_blank(const struct copy_forecast *copy)
{
    return copy->life.is_up && !copy->has_shard;
}

/* While all is well, the manager has nothing to notice until a fault begins or ends. */
static int64_t next_review_ns(struct shard_forecast *shard)
{
    const struct agenda *agenda = shard->forecast->agenda;
    const int64_t silence_ns = agenda->job->manager.silence_ns;
    const int64_t since_ns = agenda->now_ns - silence_ns - agenda->job->manager.failover_ns;
    const int64_t beat_ns = time_add(agenda->now_ns, silence_ns / BEATS_PER_SILENCE);
    int64_t steady_ns = NEVER;
    int64_t next_ns = beat_ns;
    for (struct copy_forecast *copy = shard->copies; copy < shard->copies + SHARD_COPIES_MAX;
         copy++) {
        const int64_t own_ns = timeline_steady_until(copy->life.line, since_ns);
        steady_ns = MIN(steady_ns, own_ns);
        if (copy->lost_ns > agenda->now_ns) next_ns = MIN(next_ns, copy->lost_ns);
    }
    const bool may_copy = !shard->is_in_sync && standby_of(shard)->lost_ns > agenda->now_ns;
    return steady_ns > beat_ns && !may_copy ? MIN(steady_ns, TIME_MAX) : next_ns;
}

static void review(void *context)
{
    struct shard_forecast *shard = context;
    const int64_t now_ns = shard->forecast->agenda->now_ns;
    struct copy_forecast *primary = primary_of(shard);
    struct copy_forecast *standby = standby_of(shard);
    primary->lost_ns = find_lost_ns(primary);
    standby->lost_ns = find_lost_ns(standby);
    const bool is_vacant = primary->lost_ns <= now_ns;
    const bool is_standby_well = standby->lost_ns > now_ns && standby->life.is_up;
    const bool is_standby_fitter =
        shard->is_in_sync && is_standby_well && (standby->has_shard || !is_blank(primary));
    const bool must_roll_back = is_blank(primary) && (is_vacant || !shard->is_in_sync);
    if (is_vacant && is_standby_fitter)
        hand_over(shard, standby);
    else if (must_roll_back)
        hand_over(shard, primary);
    else if (shard->is_in_sync && (standby->lost_ns <= now_ns || is_blank(standby)))
        drop_standby(shard);
    else if (!shard->is_in_sync && is_standby_well && shard->is_serving)
        ship(shard);
    shard->review.at_ns = next_review_ns(shard);
}

void failover_forecast_note_start(struct copy_forecast *copy)
{
    struct shard_forecast *shard = copy->shard;
    shard->review.at_ns = copy->started_ns = shard->forecast->agenda->now_ns;
    if (copy == standby_of(shard)) copy->reported_ns = NEVER;
}

/* A copy's last act is to report its crash. A frozen one says nothing. */
void failover_forecast_note_crash(struct copy_forecast *copy)
{
    struct agenda *agenda = copy->shard->forecast->agenda;
    if (copy->reported_ns != NEVER || timeline_is_frozen(copy->life.line, copy->life.crashed_ns))
        return;
    const int64_t sent_ns = MAX(0, agenda->now_ns - 1);
    if (message_arrives_ns(&agenda->timelines, route_to_manager(copy), sent_ns) != NEVER)
        copy->shard->review.at_ns = copy->reported_ns = agenda->now_ns;
}

void failover_forecast_add(struct shard_forecast *shard)
{
    struct agenda *agenda = shard->forecast->agenda;
    const uint32_t manager = cluster_node(&agenda->job->cluster, ROLE_MANAGER, 0);
    shard->is_in_sync = true;
    shard->review =
        (struct alarm){timeline_of(&agenda->timelines, manager), review, shard, ALARM_WATCH};
    agenda_add_alarm(agenda, &shard->review);
}
