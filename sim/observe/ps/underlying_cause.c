#include "sim/observe/ps/underlying_cause.h"

#include "sim/observe/ps/absences.h"
#include "src/base/duration.h"

/* By the pace that the job has had apart from faults; 0 if that does not tell. */
static int64_t undisturbed_end(const struct ps_waits *waits)
{
    const struct cluster *cluster = &waits->job->cluster;
    const struct activity *trainers = &waits->activities->nodes[cluster->servers];
    double all_steps = 0;
    for (uint32_t t = 0; t < cluster->trainers; t++)
        all_steps += cost_ledger_steps(waits->ledger, cluster->servers + t);
    if (all_steps == 0 || !waits->job->steps || waits->job->total_steps > 0) return 0;
    const double mean_step_ns = cost_ledger_undisturbed_ns(waits->ledger) / all_steps;

    int64_t end_ns = 0;
    for (uint32_t t = 0; t < cluster->trainers; t++) {
        const uint32_t node = cluster->servers + t;
        const uint32_t steps = cost_ledger_steps(waits->ledger, node);
        double step_ns = mean_step_ns;
        if (steps > 0 && !cost_ledger_trouble(waits->ledger, node))
            step_ns = MAX(step_ns, (double)trainers[t].spent_ns[CATEGORY_COMPUTING] / steps);
        end_ns = MAX(end_ns, time_add(description_start_ns(waits->description, node),
                                      time_from_double(step_ns * waits->job->steps[t])));
    }
    return end_ns;
}

/* ---- A job that outlives the loss of a trainer ---- */

/* How long a trainer can be down, and lose messages, before the job has lost it. */
struct limits {
    int64_t down_ns;
    int64_t cut_off_ns;
};

static bool exceeds(const struct job *job, const struct fault *fault, struct limits limits)
{
    if (fault->kind == FAULT_CRASH) return fault->restart_after_ns >= limits.down_ns;
    if (fault->kind == FAULT_PAUSE) return fault->lasts.ns >= limits.down_ns;
    if (fault->kind == FAULT_LEAVE) return job_awaits_finished(job);
    return fault_acts_on_messages(fault) && fault->kind != FAULT_DUPLICATE &&
           fault->lasts.ns >= limits.cut_off_ns;
}

/* Whether a fault besides `fault` takes the node too, now or later. */
static bool is_lost_anyway(const struct ps_waits *waits, uint32_t node, uint16_t fault,
                           struct limits limits)
{
    for (uint16_t number = 1; number <= waits->description->fault_count; number++) {
        const struct fault *other = description_fault(waits->description, number);
        if (number != fault && exceeds(waits->job, other, limits) &&
            node_set_has(&other->nodes, node))
            return true;
    }
    return false;
}

static struct finding reason_for_loss(const struct ps_waits *waits, const struct finding *trainer)
{
    const struct finding *gave_up_for = ps_waits_given_up_for(waits, trainer->node);
    if (trainer->fault == 0 && gave_up_for) return *gave_up_for;
    if (finding_fault(trainer) > 0 || trainer->waits_for == NO_NODE) return *trainer;
    return ps_waits_describe(waits, trainer->waits_for);
}

/* The job has outlived each loss but the last. So the cause is the last that one fault alone is to
 * blame for. */
static struct finding last_loss(const struct ps_waits *waits, const struct node_set *lost,
                                int64_t down_ns)
{
    const struct job *job = waits->job;
    const int64_t last_attempt_ns = rpc_patience_ns(job) - job->rpc.deadline_ns;
    const struct limits limits = {
        down_ns, MIN(down_ns, job->rpc.deadline_ns == NEVER ? NEVER : last_attempt_ns)};
    enum weight { LOST_ANYWAY, LOST, STILL_TRYING } last_weight = LOST_ANYWAY;
    struct finding last = {0};
    int64_t last_ns = -1;
    FOR_EACH_NODE (node, lost) {
        const struct finding trainer = ps_waits_describe(waits, node);
        const struct finding reason = reason_for_loss(waits, &trainer);
        if (finding_fault(&reason) == 0) continue;
        /* One that is cut off for good, and still tries, keeps even a quorum from its end. */
        enum weight weight = reason.is_lasting && !reason.has_given_up ? STILL_TRYING : LOST;
        if (is_lost_anyway(waits, node, finding_fault(&reason), limits)) weight = LOST_ANYWAY;
        if (weight < last_weight || (weight == last_weight && trainer.since_ns <= last_ns))
            continue;
        last = reason;
        last_ns = trainer.since_ns;
        last_weight = weight;
    }
    return last;
}

static struct finding what_took_the_last(const struct failing_job *failure)
{
    const struct job *job = failure->waits->job;
    const struct incident *incident = failure->incident;
    struct finding last = {0};
    if (incident->kind == INCIDENT_DESERTED && job_is_tolerant(job))
        last = last_loss(failure->waits, &incident->missing, NEVER);
    else if (job_has_quorum(job) && incident->has_point && !failure->is_by_silence)
        last = last_loss(failure->waits, &incident->missing, barrier_patience_ns(job));
    if (finding_fault(&failure->root) == 0) last.bearing = BEARING_EARLIER;
    return last;
}

/* ---- A job that should have been over ---- */

/* Whether some trainer would have fallen silent even without the root's fault. */
static bool has_other_silence(const struct failing_job *failure)
{
    const struct ps_waits *waits = failure->waits;
    /* A silence is counted from the beat before it began. */
    const int64_t ns = waits->job->heartbeat.timeout_ns - waits->job->heartbeat.every_ns;
    for (size_t i = 0; i < waits->ledger->troubles.count; i++) {
        const struct trouble *trouble = &waits->ledger->troubles.items[i];
        if (trouble->fault > 0 &&
            is_lost_anyway(waits, trouble->node, failure->root.fault, (struct limits){ns, ns}))
            return true;
    }
    return false;
}

static struct finding longest_hold_up(const struct ps_waits *waits)
{
    struct finding longest = {0};
    int64_t longest_ns = 0;
    for (size_t i = 0; i < waits->ledger->troubles.count; i++) {
        const struct trouble *trouble = &waits->ledger->troubles.items[i];
        const struct activity *activity = &waits->activities->nodes[trouble->node];
        const bool is_held = trouble->fault > 0 || trouble->slowed_by > 0;
        const int64_t held_ns = is_held ? waits->now_ns - trouble->finding.since_ns : 0;
        if (activity->has_finished || activity_is_gone(activity) ||
            MAX(held_ns, trouble->main_ns) <= longest_ns)
            continue;
        longest_ns = MAX(held_ns, trouble->main_ns);
        longest = held_ns >= trouble->main_ns
                      ? trouble->finding
                      : waits->ledger->faults[trouble->main_fault - 1].worst;
    }
    return longest;
}

/* A job that can do without a trainer ends before it misses that one's heartbeats, unless something
 * keeps it running. Where that is the only trainer lost, its loss is still the plainer answer. */
static struct finding what_outlasted_a_silence(const struct failing_job *failure)
{
    const struct ps_waits *waits = failure->waits;
    const bool is_overdue = failure->end_ns > 0 && failure->end_ns < waits->now_ns;
    if (!failure->is_by_silence || !job_is_tolerant(waits->job) || !is_overdue)
        return (struct finding){0};
    const struct activity *silent =
        &waits->activities->nodes[node_set_next(&failure->incident->missing, 0)];
    const bool is_lost = activity_is_down(silent) && activity_is_gone(silent);
    const bool has_merely_ended = silent->has_finished && failure->root.fault == 0;
    if (is_lost ? !has_other_silence(failure) : !has_merely_ended) return (struct finding){0};
    struct finding cause = job_has_barrier(waits->job) && waits->awaited.count > 1
                               ? last_loss(waits, &waits->awaited, barrier_patience_ns(waits->job))
                               : longest_hold_up(waits);
    cause.bearing = BEARING_PROLONGED;
    return cause;
}

/* ---- A root that no fault has touched ---- */

static struct finding what_used_up_the_wait(const struct failing_job *failure)
{
    const struct ps_waits *waits = failure->waits;
    const struct incident *incident = failure->incident;
    if (finding_fault(&failure->root) > 0 || incident->kind == INCIDENT_HANG)
        return (struct finding){0};
    const int64_t wait_ns = incident->kind == INCIDENT_TIMEOUT
                                ? incident->time_ns - incident->opened_ns
                                : waits->job->rpc.deadline_ns;
    struct finding longest = {.held_up_ns = wait_ns / 2};
    for (size_t i = 0; i < waits->ledger->troubles.count; i++) {
        const struct finding next = ps_waits_describe(waits, waits->ledger->troubles.items[i].node);
        if (next.held_up_by > 0 && next.held_up_ns > longest.held_up_ns) longest = next;
    }
    longest.bearing = BEARING_EARLIER;
    return longest;
}

struct finding underlying_cause(const struct ps_waits *waits, const struct incident *incident,
                                struct finding root)
{
    /* From the surest to the least sure. */
    static struct finding (*const searches[])(const struct failing_job *) = {
        absences_find_fatal, what_outlasted_a_silence, what_took_the_last, what_used_up_the_wait};
    const bool is_timeout = incident->kind == INCIDENT_TIMEOUT;
    const struct failing_job failure = {
        .waits = waits,
        .incident = incident,
        .root = root,
        .is_by_silence = is_timeout && incident->point == AT_HEARTBEAT,
        .is_by_barrier = is_timeout && incident->point != AT_HEARTBEAT,
        .end_ns = undisturbed_end(waits)};
    struct finding cause = {0};
    for (size_t i = 0; i < COUNT_OF(searches) && finding_fault(&cause) == 0; i++)
        cause = searches[i](&failure);
    return cause;
}
