#include "sim/observe/ps/version_audit.h"

#include <string.h>

struct version_audit version_audit_make(const struct job *job, struct violations *violations)
{
    struct version_audit audit = {.job = job, .violations = violations};
    if (job_has_bound(job)) audit.clocks = NEW_ARRAY(struct ssp_clock, job->cluster.trainers);
    return audit;
}

void version_audit_free(struct version_audit *audit)
{
    free(audit->clocks);
}

static uint32_t least_completed(const struct version_audit *audit)
{
    uint32_t least = UINT32_MAX;
    for (uint32_t t = 0; t < audit->job->cluster.trainers; t++)
        if (!audit->clocks[t].is_away) least = MIN(least, audit->clocks[t].completed);
    return least;
}

void version_audit_slowest(const struct version_audit *audit, struct node_set *slowest)
{
    const struct cluster *cluster = &audit->job->cluster;
    const uint32_t least = least_completed(audit);
    for (uint32_t t = 0; t < cluster->trainers; t++) {
        const struct ssp_clock *clock = &audit->clocks[t];
        if (!clock->is_away && (clock->completed == least || clock->is_stale))
            node_set_append(slowest, cluster->servers + t);
    }
}

static void check_bound(struct version_audit *audit, const struct observation *admitted)
{
    const struct job *job = audit->job;
    if (admitted->step <= (uint64_t)audit->floor + job->staleness) return;
    audit->floor = least_completed(audit);
    if (admitted->step > (uint64_t)audit->floor + job->staleness)
        violations_add(audit->violations, "ssp_bound", admitted->time_ns,
                       "%s was let go %u steps ahead of the slowest; the bound is %u",
                       node_label(&job->cluster, admitted->peer).text,
                       admitted->step - audit->floor, job->staleness);
}

static void observe_ssp(struct version_audit *audit, const struct observation *observation)
{
    struct ssp_clock *clock = &audit->clocks[observation->peer - audit->job->cluster.servers];
    switch (observation->kind) {
    case OBS_ADMITTED: check_bound(audit, observation); break;
    case OBS_DISCARDED: /* Past `total_steps`. */
    case OBS_APPLIED: clock->completed = MAX(clock->completed, observation->step); break;
    case OBS_JOINED:
        *clock = (struct ssp_clock){.completed = observation->step};
        audit->floor = MIN(audit->floor, clock->completed);
        break;
    default: clock->is_away = true;
    }
}

static void check_update(struct version_audit *audit, const struct observation *updated)
{
    const struct job *job = audit->job;
    if (updated->node == COORDINATOR || job_has_ring(job))
        audit->newest_version = MAX(audit->newest_version, updated->step);
    if (!job_has_barrier(job)) return;
    struct observation *first = &audit->recent[updated->step % RECENT_UPDATES];
    if (first->step != updated->step)
        *first = *updated;
    else if (first->count != updated->count ||
             first->contributors_hash != updated->contributors_hash)
        violations_add(audit->violations, "shards_disagree", updated->time_ns,
                       "%s and %s summed different trainers in step %u",
                       node_label(&job->cluster, first->node).text,
                       node_label(&job->cluster, updated->node).text, updated->step);
}

static void check_step(struct version_audit *audit, const struct observation *step)
{
    if (step->generation == audit->generation && step->version > audit->newest_version)
        violations_add(audit->violations, "unknown_version", step->time_ns,
                       "%s began step %u on version %u of the parameters, but the newest is %u",
                       node_label(&audit->job->cluster, step->node).text, step->step, step->version,
                       audit->newest_version);
}

/* Those that the new server:0 does not count as members, it excuses. */
static void readmit_all(struct version_audit *audit)
{
    for (uint32_t t = 0; audit->clocks && t < audit->job->cluster.trainers; t++)
        audit->clocks[t].is_away = false;
}

static void start_generation(struct version_audit *audit, const struct observation *recovered)
{
    audit->generation = recovered->generation;
    audit->newest_version = recovered->step;
    memset(audit->recent, 0, sizeof audit->recent);
    readmit_all(audit);
    for (uint32_t t = 0; audit->clocks && t < audit->job->cluster.trainers; t++)
        audit->clocks[t].is_stale = true;
}

void version_audit_observe(struct version_audit *audit, const struct observation *observation)
{
    switch (observation->kind) {
    case OBS_STEP: check_step(audit, observation); break;
    case OBS_UPDATED: check_update(audit, observation); break;
    case OBS_RECOVERED: start_generation(audit, observation); break;
    case OBS_CAUGHT_UP:
        if (observation->node == COORDINATOR) readmit_all(audit);
        break;
    default: observe_ssp(audit, observation);
    }
}
