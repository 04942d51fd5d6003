#include "sim/observe/ps/late_trainer.h"

static int64_t per_step_ns(const struct activity *activity, enum time_category category)
{
    return activity->spent_ns[category] / MAX(1, activity->step);
}

int64_t least_per_step_ns(const struct ps_waits *waits, enum time_category category)
{
    const struct cluster *cluster = &waits->job->cluster;
    const struct activity *nodes = waits->activities->nodes;
    int64_t least_ns = NEVER;
    for (uint32_t node = cluster->servers; node < cluster->servers + cluster->trainers; node++)
        if (nodes[node].step > 0) least_ns = MIN(least_ns, per_step_ns(&nodes[node], category));
    return least_ns == NEVER ? 0 : least_ns;
}

static int64_t carried_ns(const struct ps_waits *waits, uint32_t link)
{
    const int64_t *busy_ns = activities_history(waits->activities, link)->link_busy_ns;
    return busy_ns[0] + busy_ns[1];
}

/* Of those that the trainer's transfers cross. NO_NODE if none has a limit. */
static uint32_t busiest_link(const struct ps_waits *waits, uint32_t trainer)
{
    const struct racks *racks = &waits->description->racks;
    uint32_t busiest = trainer;
    for (uint32_t shard = 0; shard < waits->job->cluster.servers; shard++) {
        const uint32_t server = succession_primary(waits->activities->succession, shard);
        const bool is_far = racks_separate(racks, trainer, server);
        const uint32_t links[] = {server, is_far ? uplink_id(racks_of(racks, server)) : server,
                                  is_far ? uplink_id(racks_of(racks, trainer)) : server};
        for (size_t i = 0; i < COUNT_OF(links); i++)
            if (carried_ns(waits, links[i]) > carried_ns(waits, busiest)) busiest = links[i];
    }
    return carried_ns(waits, busiest) > 0 ? busiest : NO_NODE;
}

/* A link is to blame if it has had most of the barrier's wait, whatever the moment catches. */
static void weigh_links(const struct ps_waits *waits, struct finding *finding)
{
    if (!waits->barrier || !barrier_audit_has_waiters(waits->barrier) || finding->has_given_up)
        return;
    /* A timeout has started the clock again. */
    const int64_t wait_ns = waits->barrier->timed_out_ns == waits->now_ns
                                ? waits->job->barrier.timeout_ns
                                : waits->now_ns - waits->barrier->clock_started_ns;
    const struct activity *activity = &waits->activities->nodes[finding->node];
    const int64_t behind_ns =
        per_step_ns(activity, CATEGORY_TRANSFERRING) - waits->least_transfers_ns;
    const int64_t slower_ns = per_step_ns(activity, CATEGORY_COMPUTING) - waits->least_computing_ns;
    if (finding->busy_link != NO_NODE) {
        if (behind_ns + finding->link_free_ns - finding->since_ns < MAX(wait_ns / 2, slower_ns))
            finding->busy_link = NO_NODE;
    } else if (finding->state == STATE_COMPUTING && finding_fault(finding) == 0 &&
               behind_ns > wait_ns / 2) {
        finding->busy_link = busiest_link(waits, finding->node);
        finding->behind_ns = finding->busy_link != NO_NODE ? behind_ns : 0;
    }
}

/* A pause that the barrier would sit out is no reason, if the work would not be done without it. */
static void see_through_pause(const struct ps_waits *waits, struct finding *finding)
{
    const struct activity *work =
        &activities_history(waits->activities, finding->node)->before_pause;
    if (finding->state != STATE_PAUSED || finding->until_ns == NEVER) return;
    const int64_t pause_ns = finding->until_ns - finding->since_ns;
    if (work->doing != DOING_WORK || work->until_ns <= waits->now_ns ||
        !job_waits_for_trainers(waits->job) || waits->silent != NO_NODE ||
        pause_ns >= waits->job->barrier.timeout_ns / 2)
        return;
    finding->state = STATE_COMPUTING;
    finding->since_ns = work->since_ns;
    finding->until_ns = time_add(work->until_ns, pause_ns);
    finding->fault = work->fault;
    finding->work = work->work;
}

/* One that had ended was missing already. */
static void see_through_downtime(const struct ps_waits *waits, struct finding *finding)
{
    const struct activity *activity = &waits->activities->nodes[finding->node];
    const struct history *past = activities_history(waits->activities, finding->node);
    if (!activity->has_finished || !activity_is_down(activity) || !job_awaits_finished(waits->job))
        return;
    finding->state = STATE_FINISHED;
    finding->since_ns = past->overtaken_ns;
    finding->until_ns = NEVER;
    finding->fault = past->left_by;
}

void late_trainer_explain(const struct ps_waits *waits, struct finding *finding)
{
    if (cluster_role(&waits->job->cluster, finding->node) != ROLE_TRAINER) return;
    see_through_downtime(waits, finding);
    see_through_pause(waits, finding);
    weigh_links(waits, finding);
    const int64_t start_ns = description_start_ns(waits->description, finding->node);
    const bool is_at_work = finding->state == STATE_COMPUTING || finding->is_in_transit;
    if (is_at_work && finding->step <= 1 && start_ns > waits->now_ns / 2)
        finding->started_ns = start_ns;
}
