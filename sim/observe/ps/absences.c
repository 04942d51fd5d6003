#include "sim/observe/ps/absences.h"

#include "src/base/duration.h"

/* ---- A node's absences ---- */

static struct spell spell_of(const struct ps_waits *waits, uint32_t node)
{
    const struct activity *activity = &waits->activities->nodes[node];
    if (activity->doing != DOING_FINISHED) return activity_spell(activity);
    return (struct spell){activity->since_ns, NEVER,
                          activities_history(waits->activities, node)->left_by, STATE_FINISHED};
}

/* A node that lacks a lost message does nothing until that is sent again. */
static struct finding absence_for_message(const struct ps_waits *waits, uint32_t node)
{
    const struct trouble *trouble = cost_ledger_trouble(waits->ledger, node);
    if (!trouble || trouble->hit.until_ns != NEVER ||
        cluster_role(&waits->job->cluster, node) != ROLE_TRAINER)
        return (struct finding){0};
    const struct message_fault *hit = &trouble->hit;
    const int64_t resent_ns = time_add(hit->time_ns, waits->job->rpc.deadline_ns);
    const bool is_needed = hit->step >= waits->activities->nodes[node].step &&
                           message_type_kind(hit->type) != MESSAGE_HETER;
    if (!is_needed || resent_ns == NEVER || resent_ns < waits->now_ns) return (struct finding){0};
    struct finding finding =
        absence_in(waits, node, (struct spell){hit->time_ns, resent_ns, hit->fault, STATE_CUT_OFF});
    finding.message_fault = *hit;
    return finding;
}

/* A server that a fault keeps from one trainer, message after message, is kept from all. */
static struct finding absence_of_server(const struct failing_job *failure, uint32_t trainer)
{
    const struct ps_waits *waits = failure->waits;
    const struct cluster *cluster = &failure->job->cluster;
    if (cluster_role(cluster, trainer) != ROLE_TRAINER) return (struct finding){0};
    const struct message_fault hit = ps_waits_describe(waits, trainer).message_fault;
    if (hit.fault == 0 || hit.until_ns != NEVER) return (struct finding){0};
    const struct fault *fault = fault_of(failure, hit.fault);
    const uint32_t server = hit.from == trainer ? hit.to : hit.from;
    if (cluster_role(cluster, server) == ROLE_TRAINER || !node_set_has(&fault->nodes, server) ||
        node_set_has(&fault->nodes, trainer) || !fault_takes_every_message(fault) ||
        PS_PROTOCOL.messages[message_type_kind(hit.type)].is_out_of_band)
        return (struct finding){0};
    /* A caller whose connection is reset uses up its attempts at once, and all call before long. */
    const int64_t step_ns = hit.time_ns / MAX(1, hit.step);
    const bool resets_all = fault->kind == FAULT_RESET && fault->lasts.ns > 10 * step_ns;
    const int64_t until_ns = resets_all ? NEVER : time_add(hit.time_ns, fault->lasts.ns);
    struct finding finding =
        absence_in(waits, server, (struct spell){hit.time_ns, until_ns, hit.fault, STATE_CUT_OFF});
    finding.message_fault = hit;
    return finding;
}

/* Without the root's fault, what that has cut short would have gone on. */
static struct finding absence_overtaken(const struct failing_job *failure, uint32_t node)
{
    const struct history *past = activities_history(failure->waits->activities, node);
    if (past->overtaken_by != finding_fault(&failure->root)) return (struct finding){0};
    return absence_in(failure->waits, node, past->overtaken);
}

/* ---- Which of them the job cannot bear ---- */

static bool outlasts(const struct finding *absence, int64_t patience_ns)
{
    return absence->until_ns == NEVER || absence->until_ns - absence->since_ns > patience_ns;
}

static bool stops_heartbeats(const struct failing_job *failure, const struct finding *absence)
{
    if (absence->message_fault.fault > 0) return false;
    const bool is_listener = absence->node == ps_waits_coordinator(failure->waits);
    if (absence->state != STATE_CUT_OFF) return !is_listener && absence->state != STATE_COMPUTING;
    return fault_of(failure, absence->fault)->direction !=
           (is_listener ? DIRECTION_OUT : DIRECTION_IN);
}

static bool is_silent_too_long(const struct failing_job *failure, const struct finding *absence)
{
    return failure->is_by_silence && stops_heartbeats(failure, absence) &&
           outlasts(absence, failure->job->heartbeat.timeout_ns);
}

static bool server_is_missed(const struct failing_job *failure, const struct finding *absence)
{
    if (absence->state == STATE_COMPUTING) return false;
    /* A standby takes over only from one whose heartbeats stop. */
    if (!succession_has_only(failure->waits->activities->succession, absence->node)) return false;
    if (absence->node == ps_waits_coordinator(failure->waits) &&
        is_silent_too_long(failure, absence))
        return true;
    /* The first request that it misses may leave up to a step after it has gone. */
    const int64_t step_ns = absence->since_ns / MAX(1, absence->step);
    return outlasts(absence, time_add(rpc_patience_ns(&failure->job->rpc), step_ns));
}

/* Whether the job is lost with all trainers that the heter serves. */
static bool heter_is_missed(const struct failing_job *failure, const struct finding *absence)
{
    const struct job *job = failure->job;
    const bool takes_all = job->cluster.heters == 1 ||
                           fault_of(failure, absence->fault)->nodes.count == job->cluster.heters;
    return absence->state != STATE_COMPUTING && (takes_all || !job_outlives_a_trainer(job)) &&
           outlasts(absence, rpc_patience_ns(&job->heter.rpc));
}

static bool keeps_barrier_shut(const struct failing_job *failure, const struct finding *absence)
{
    const struct job *job = failure->job;
    const bool is_evicted_first =
        job->heartbeat.timeout_ns < barrier_patience_ns(job) && job->heartbeat.every_ns != NEVER &&
        job->heartbeat.on_timeout == SILENCE_EVICT &&
        (stops_heartbeats(failure, absence) ||
         activities_history(failure->waits->activities, absence->node)->cut_off.fault > 0);
    /* The barrier's clock runs only while some are there and others are not. */
    const bool is_with_all =
        absence->message_fault.fault == 0 && strikes_every_trainer(failure, absence->fault);
    const struct trouble *trouble = cost_ledger_trouble(failure->waits->ledger, absence->node);
    const bool is_evicted = (trouble && trouble->is_evicted) || job_reforms_ring(job);
    if (job_has_quorum(job) || is_evicted || is_evicted_first || is_with_all) return false;
    if (failure->is_by_barrier) return outlasts(absence, barrier_patience_ns(job));
    /* The fault that has ended the job only got there first. */
    return failure->root.fault > 0 && came_after_the_end(failure, failure->root.fault) &&
           !job_outlives_a_trainer(job) && outlasts(absence, trainer_patience_ns(job));
}

static bool trainer_is_missed(const struct failing_job *failure, const struct finding *absence)
{
    const struct job *job = failure->job;
    const struct activity *activity = &failure->waits->activities->nodes[absence->node];
    if (absence->state == STATE_FINISHED)
        return job->total_steps > 0 && strikes_every_trainer(failure, absence->fault);
    if (activity->has_finished) return false;
    const bool breaks_ring = job_has_ring(job) && !job->is_elastic &&
                             absence->state == STATE_CRASHED && absence->step > 0;
    const bool is_needed_for_good =
        absence->until_ns == NEVER &&
        (!job_outlives_a_trainer(job) || strikes_every_trainer(failure, absence->fault));
    /* A job ends without one that is gone, and so may never notice its silence. */
    const bool is_noticed = !activity_is_gone(activity) || failure->end_ns > failure->waits->now_ns;
    return breaks_ring || is_needed_for_good || keeps_barrier_shut(failure, absence) ||
           (is_noticed && is_silent_too_long(failure, absence));
}

static bool is_fatal(const struct failing_job *failure, const struct finding *absence)
{
    const struct ps_waits *waits = failure->waits;
    const struct activity *activity = &waits->activities->nodes[absence->node];
    const bool was_gone = activity_is_gone(activity) && activity->since_ns < absence->since_ns;
    if (absence->fault == 0 || was_gone || absence->until_ns < waits->now_ns ||
        came_after_the_end(failure, absence->fault) || ps_waits_is_blameless(waits, absence))
        return false;
    switch (cluster_role(&waits->job->cluster, absence->node)) {
    case ROLE_TRAINER: return trainer_is_missed(failure, absence);
    case ROLE_HETER: return heter_is_missed(failure, absence);
    default: return server_is_missed(failure, absence);
    }
}

/* A lasting fault that is set for a step ends the job in any case. One that is set for a time may
 * strike only because an earlier one has kept the job from its end. */
static bool is_inevitable(const struct failing_job *failure, const struct finding *absence)
{
    const bool is_server = cluster_shard(&failure->job->cluster, absence->node) != NO_NODE;
    return fault_of(failure, absence->fault)->at.kind != MOMENT_TIME &&
           absence->until_ns == NEVER && (is_server || !failure->is_by_silence);
}

static bool is_surer(const struct failing_job *failure, const struct finding *a,
                     const struct finding *b)
{
    if (b->fault == 0) return true;
    if (is_inevitable(failure, a) != is_inevitable(failure, b)) return is_inevitable(failure, a);
    return a->since_ns < b->since_ns;
}

/* A job that needs every trainer was lost already, if the root has held it up since earlier. */
static bool comes_too_late(const struct failing_job *failure, const struct finding *absence)
{
    const struct finding *root = &failure->root;
    const int64_t root_ns = root->message_fault.fault > 0
                                ? MIN(root->since_ns, root->message_fault.time_ns)
                                : root->since_ns;
    return root->fault > 0 && root_ns < absence->since_ns &&
           root->until_ns > failure->waits->now_ns && !job_outlives_a_trainer(failure->job) &&
           !is_inevitable(failure, absence);
}

struct finding absences_find_fatal(const struct failing_job *failure)
{
    const struct ps_waits *waits = failure->waits;
    const struct cluster *cluster = &waits->job->cluster;
    struct finding surest = {0};
    for (uint32_t node = 0; node < cluster_node(cluster, ROLE_MANAGER, 0); node++) {

        const struct finding absences[] = {
            absence_in(waits, node, spell_of(waits, node)), absence_overtaken(failure, node),
            absence_in(waits, node, activities_history(waits->activities, node)->cut_off),
            absence_for_message(waits, node), absence_of_server(failure, node)};
        for (const struct finding *next = absences; next < absences + COUNT_OF(absences); next++)
            if (is_fatal(failure, next) && !comes_too_late(failure, next) &&
                is_surer(failure, next, &surest))
                surest = *next;
    }
    /* So that a lost message reads as lost, and not as late. */
    if (surest.message_fault.fault > 0) surest.until_ns = NEVER;
    surest.bearing = BEARING_FATAL;
    return surest;
}
