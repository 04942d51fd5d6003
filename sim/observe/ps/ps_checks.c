#include "sim/observe/ps/ps_checks.h"

#include "src/base/duration.h"

#include <xxhash.h>

static struct ps_checks *from_base(const struct checks *checks)
{
    return OWNER(checks, struct ps_checks, base);
}

static void warn_if_due(struct checks *checks, int64_t now_ns)
{
    ps_incidents_check_warning(&from_base(checks)->incidents, now_ns);
}

/* These know shards, and not which node serves each. */
static inline void audit(struct ps_checks *self, const struct observation *observation)
{
    const uint64_t kind = OBS_BIT(observation->kind);
    if (kind & self->barrier_kinds && observation->node == COORDINATOR)
        barrier_audit_observe(&self->barrier, observation);
    if (kind & (OBS_BIT(OBS_COMPUTED) | OBS_BIT(OBS_CARRIED)) && self->barrier_kinds)
        barrier_audit_note_work(&self->barrier, observation);
    if (kind & GRADIENT_LEDGER_KINDS) gradient_ledger_observe(&self->gradients, observation);
    if (kind & self->version_kinds) version_audit_observe(&self->versions, observation);
    if (observation->kind == OBS_SNAPSHOT) snapshots_observe(&self->snapshots, observation);
}

OUT_OF_LINE static void audit_with_manager(struct ps_checks *self, struct observation observation)
{
    if (self->job->is_elastic) ps_waits_follow_rendezvous(&self->incidents.waits, &observation);
    observation.node = succession_speaker(&self->observer->succession, &observation);
    if (observation.node != NO_NODE) audit(self, &observation);
}

static void observe(struct checks *checks, const struct observation *observation)
{
    struct ps_checks *self = from_base(checks);
    const uint64_t kind = OBS_BIT(observation->kind);
    const bool is_open = !self->observer->is_closed;
    if (kind & COST_LEDGER_KINDS && is_open) cost_ledger_observe(&self->ledger, observation);
    if (kind & PS_INCIDENT_KINDS) ps_incidents_observe(&self->incidents, observation);
    if (self->job->cluster.managers > 0)
        audit_with_manager(self, *observation);
    else
        audit(self, observation);
    if (kind & TIME_SPLIT_KINDS && is_open) {
        cost_ledger_advance(&self->ledger, observation->time_ns);
        time_split_observe(&self->time_split, observation);
    }
}

static void close_accounts(struct checks *checks, struct verdict verdict)
{
    struct ps_checks *self = from_base(checks);
    /* A job that hangs with no event pending would wait for ever, and so past any warning. */
    if (checks->advance) warn_if_due(checks, verdict.is_silent ? NEVER : verdict.time_ns);
    checks->advance = NULL;
    ps_incidents_close(&self->incidents, verdict);
    if (job_has_barrier(self->job)) barrier_audit_close(&self->barrier, verdict);
    cost_ledger_close(&self->ledger, verdict.time_ns);
    time_split_close(&self->time_split, verdict);
}

/* Of the computing that went into no gradient that was kept, the share of those that were late. */
static double discarded_ns(const struct ps_checks *self)
{
    struct gradient_counts counts = {0};
    double unkept_ns =
        self->ledger.spent_ns[ACCOUNT_COMPUTE] - self->ledger.undone_ns[ACCOUNT_COMPUTE];
    unkept_ns *= job_threads(self->job);
    for (uint32_t t = 0; t < self->job->cluster.trainers; t++) {
        gradient_ledger_count(&self->gradients, t, &counts);
        unkept_ns -= (double)self->gradients.accounts[t].kept.compute_ns;
    }
    for (size_t f = 0; f < self->observer->description->fault_count; f++)
        if (self->observer->description->faults[f].kind == FAULT_SLOW)
            unkept_ns -= self->ledger.faults[f].held_ns;
    const double late = (double)(counts.discarded + counts.cancelled);
    return MAX(0, unkept_ns) * late / MAX(1, late + (double)(counts.lost + counts.pending));
}

static uint64_t finish(struct checks *checks)
{
    struct ps_checks *self = from_base(checks);
    self->costs = costs_of(&self->ledger, self->observer->verdict.time_ns, discarded_ns(self));
    ps_incidents_choose(&self->incidents, &self->costs, self->observer->verdict);
    gradient_ledger_balance(&self->gradients, self->observer->verdict.time_ns);
    snapshots_finish(&self->snapshots, self->observer->statistics.updated_ns);
    const struct payload *final = self->snapshots.parameters;
    const size_t size = final ? payload_bytes(&final->shape) - sizeof *final : 0;
    return XXH3_64bits(final ? final->storage : NULL, size);
}

static void add_figures(const struct checks *checks, uint32_t node, struct node_figures *figures)
{
    const struct ps_checks *self = from_base(checks);
    const struct cluster *cluster = &self->job->cluster;
    const enum role role = cluster_role(cluster, node);
    if (role == ROLE_TRAINER) {
        gradient_ledger_count(&self->gradients, node - cluster->servers, &figures->gradients);
        figures->kept = self->gradients.accounts[node - cluster->servers].kept;
        figures->threads = job_threads(self->job);
        if (job_has_barrier(self->job))
            figures->kept_waiting_ns =
                self->barrier.trainers[node - cluster->servers].kept_waiting_ns;
    }
    /* These wait on no transfer of their own, so their links tell how long they were at it. */
    if (role != ROLE_TRAINER || cluster->servers == 0) {
        const int64_t carrying_ns = MIN(figures->link_busy_ns, figures->spent_ns[CATEGORY_WAITING]);
        figures->spent_ns[CATEGORY_TRANSFERRING] += carrying_ns;
        figures->spent_ns[CATEGORY_WAITING] -= carrying_ns;
    }
}

static void destroy(struct checks *checks)
{
    struct ps_checks *self = from_base(checks);
    barrier_audit_free(&self->barrier);
    gradient_ledger_free(&self->gradients);
    version_audit_free(&self->versions);
    cost_ledger_free(&self->ledger);
    free(self->costs.accounts);
    time_split_free(&self->time_split);
    ps_incidents_free(&self->incidents);
    snapshots_free(&self->snapshots);
    free(self);
}

struct ps_checks *ps_checks_create(struct observer *observer, struct ps_settings settings)
{
    const struct job *job = settings.job;
    const struct description *description = observer->description;
    struct ps_checks *self = NEW(struct ps_checks);
    *self = (struct ps_checks){
        .base = {.observe = observe,
                 .close = close_accounts,
                 .finish = finish,
                 .add_figures = add_figures,
                 .destroy = destroy},
        .observer = observer,
        .job = job,
        .version_kinds = VERSION_AUDIT_KINDS | (job_has_bound(job) ? SSP_AUDIT_KINDS : 0),
        .gradients = gradient_ledger_make(job, description, &observer->violations),
        .versions = version_audit_make(job, &observer->violations),
        .ledger = cost_ledger_make(job, &observer->activities, settings.latency),
        .time_split = time_split_make(job, &observer->succession, &self->ledger.stalled_ns),
        .incidents = {.incidents = &observer->incidents,
                      .forecaster = settings.forecaster,
                      .warn_ns = settings.warn_ns},
        .snapshots = snapshots_make(job, observer->listeners, settings.wants_loss),
    };
    self->incidents.waits =
        (struct ps_waits){.graph = PS_WAIT_GRAPH,
                          .job = job,
                          .description = description,
                          .activities = &observer->activities,
                          .versions = &self->versions,
                          .ledger = &self->ledger,
                          .violations = &observer->violations,
                          .least_latency_ns = MAX(1, distribution_least(settings.latency)),
                          .is_latency_constant = settings.latency->kind == DISTRIBUTION_CONSTANT};
    if (job_has_barrier(job)) {
        self->barrier = barrier_audit_make(job, description->is_real_time, &observer->violations,
                                           observer->listeners);
        self->barrier_kinds = BARRIER_AUDIT_KINDS;
        self->incidents.waits.barrier = &self->barrier;
        if (settings.warn_ns != NEVER) self->base.advance = warn_if_due;
    }
    const uint64_t wanted[] = {PS_INCIDENT_KINDS,     self->barrier_kinds,
                               GRADIENT_LEDGER_KINDS, self->version_kinds,
                               COST_LEDGER_KINDS,     TIME_SPLIT_KINDS,
                               OBS_BIT(OBS_SNAPSHOT), job->is_elastic ? RENDEZVOUS_KINDS : 0};
    for (size_t i = 0; i < COUNT_OF(wanted); i++) self->base.kinds |= wanted[i];
    observer->checks = &self->base;
    return self;
}
