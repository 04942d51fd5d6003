#include "sim/observe/observer.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <xxhash.h>
#ifdef HAVE_XXH_X86DISPATCH_H
#include <xxh_x86dispatch.h> /* The same hashes, with the widest vectors that the CPU has. */
#endif

struct observer *observer_create(const struct plan *plan, struct listener *listeners,
                                 bool wants_loss)
{
    struct observer *observer = NEW(struct observer);
    observer->plan = plan;
    observer->listeners = listeners;
    for (const struct listener *each = listeners; each; each = each->next)
        observer->listened_kinds |= each->kinds;
    observer->version_kinds =
        VERSION_AUDIT_KINDS | (plan->job.mode == MODE_SSP ? SSP_AUDIT_KINDS : 0);
    observer->audits_barrier = plan->job.mode == MODE_SYNC;
    observer->warns = observer->audits_barrier && plan->scenario->warn_ns != NEVER;
    observer->shared_kinds = observer->warns ? UINT64_MAX : ~(OBS_BIT(OBS_DIGESTED_END) - 1);
    const uint64_t readers[] = {INCIDENT_KINDS, STATISTICS_KINDS, TIME_SPLIT_KINDS,
                                observer->version_kinds, observer->listened_kinds};
    for (size_t i = 0; i < COUNT_OF(readers); i++) observer->shared_kinds |= readers[i];
    observer->hash = XXH3_createState();
    if (!observer->hash) fatal_environment("out of memory");
    XXH3_64bits_reset(observer->hash);

    observer->activities = activities_make(plan, listeners);
    if (observer->audits_barrier)
        observer->barrier = barrier_audit_make(plan, &observer->violations, listeners);
    observer->gradients = gradient_ledger_make(plan, &observer->violations);
    observer->versions = version_audit_make(plan, &observer->violations);
    observer->statistics = statistics_make(plan);
    observer->time_split = time_split_make(plan);
    observer->snapshots = snapshots_make(plan, listeners, wants_loss);
    observer->incidents.evidence =
        (struct evidence){.plan = plan,
                          .activities = &observer->activities,
                          .barrier = observer->audits_barrier ? &observer->barrier : NULL,
                          .versions = &observer->versions};
    return observer;
}

void observer_destroy(struct observer *observer)
{
    if (!observer) return;
    XXH3_freeState(observer->hash);
    violations_free(&observer->violations);
    activities_free(&observer->activities);
    barrier_audit_free(&observer->barrier);
    gradient_ledger_free(&observer->gradients);
    version_audit_free(&observer->versions);
    statistics_free(&observer->statistics);
    time_split_free(&observer->time_split);
    incidents_free(&observer->incidents);
    snapshots_free(&observer->snapshots);
    free(observer);
}

static inline void keep_books(struct observer *observer, const struct observation *observation,
                              uint64_t kind)
{
    if (kind & BARRIER_AUDIT_KINDS && observation->node == COORDINATOR && observer->audits_barrier)
        barrier_audit_observe(&observer->barrier, observation);
    if (kind & GRADIENT_LEDGER_KINDS) gradient_ledger_observe(&observer->gradients, observation);
}

static void share(struct observer *observer, const struct observation *observation, uint64_t kind)
{
    if (observer->warns) incidents_check_warning(&observer->incidents, observation->time_ns);
    if (kind & ACTIVITY_KINDS) activities_observe(&observer->activities, observation);
    if (kind & INCIDENT_KINDS) incidents_observe(&observer->incidents, observation);
    keep_books(observer, observation, kind);
    if (kind & observer->version_kinds) version_audit_observe(&observer->versions, observation);
    if (kind & STATISTICS_KINDS) statistics_observe(&observer->statistics, observation);
    if (kind & TIME_SPLIT_KINDS && !observer->is_closed)
        time_split_observe(&observer->time_split, observation);
    if (kind & observer->listened_kinds)
        for (struct listener *each = observer->listeners; each; each = each->next)
            if (kind & each->kinds) each->observe(each, observation);
    if (observation->kind == OBS_SNAPSHOT) snapshots_observe(&observer->snapshots, observation);
}

static void digest(struct observer *observer, const struct observation *first,
                   const struct observation *end)
{
    XXH3_64bits_update(observer->hash, first, (size_t)(end - first) * sizeof *first);
}

void observer_take(struct observer *observer, const struct observation *observations, size_t count)
{
    if (count == 0) return;
    const struct observation *undigested = observations;
    const struct observation *end = observations + count;
    for (const struct observation *each = observations; each < end; each++) {
        const uint64_t kind = OBS_BIT(each->kind);
        if (kind & observer->shared_kinds) {
            share(observer, each, kind);
            if (each->kind < OBS_DIGESTED_END) continue;
            digest(observer, undigested, each);
            undigested = each + 1;
        } else {
            if (kind & ACTIVITY_KINDS) activities_observe(&observer->activities, each);
            keep_books(observer, each, kind);
        }
    }
    digest(observer, undigested, end);
}

void observer_close(struct observer *observer, struct verdict verdict)
{
    observer->verdict = verdict;
    if (observer->warns)
        incidents_check_warning(&observer->incidents, verdict.is_silent ? NEVER : verdict.time_ns);
    incidents_close(&observer->incidents, verdict);
    if (observer->audits_barrier) barrier_audit_close(&observer->barrier, verdict);
    activities_close(&observer->activities, verdict.time_ns);
    time_split_advance(&observer->time_split, verdict.time_ns);
    observer->is_closed = true;
    observer->warns = false;
}

void observer_finish(struct observer *observer)
{
    struct statistics *statistics = &observer->statistics;
    gradient_ledger_balance(&observer->gradients, observer->verdict.time_ns);
    histogram_sort(&statistics->step_time);
    histogram_sort(&statistics->staleness);
    snapshots_finish(&observer->snapshots, statistics->updated_ns);

    const struct payload *final = observer->snapshots.parameters;
    const size_t size = final ? payload_bytes(&final->shape) - sizeof *final : 0;
    observer->parameters_digest = XXH3_64bits(final ? final->storage : NULL, size);
    XXH3_64bits_update(observer->hash, &observer->parameters_digest,
                       sizeof observer->parameters_digest);
    observer->digest = XXH3_64bits_digest(observer->hash);
}
