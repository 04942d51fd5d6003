#include "sim/observe/ps/underlying_cause.h"

#include "sim/observe/ps/lost_trainers.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"

static struct finding finding_of_message(const struct ps_waits *waits, struct message_fault hit,
                                         enum bearing bearing)
{
    return (struct finding){.node = hit.culprit,
                            .state = hit.until_ns == NEVER ? STATE_CUT_OFF : STATE_WAITING,
                            .since_ns = hit.time_ns,
                            .until_ns = hit.is_duplicate ? NEVER : hit.until_ns,
                            .step = waits->activities->nodes[hit.culprit].step,
                            .waits_for = NO_NODE,
                            .fault = hit.fault,
                            .message_fault = hit,
                            .busy_link = NO_NODE,
                            .bearing = bearing};
}

static struct finding absence_in(const struct ps_waits *waits, uint32_t node, struct spell spell)
{
    const struct activity *activity = &waits->activities->nodes[node];
    return (struct finding){.node = node,
                            .state = spell.state,
                            .since_ns = spell.since_ns,
                            .until_ns = spell.until_ns,
                            .step = activity->step,
                            .waits_for = NO_NODE,
                            .fault = spell.fault,
                            .work = activity->work,
                            .busy_link = NO_NODE};
}

/* A barrier that counts a request twice is out of step from then on, and may stick much later. */
static struct finding what_broke_the_count(const struct failing_job *failure)
{
    const struct message_fault *repeat = ps_waits_miscounted(failure->waits);
    if (failure->root.fault > 0 || !repeat) return (struct finding){0};
    return finding_of_message(failure->waits, *repeat, BEARING_MISCOUNTED);
}

/* The waits end at a node that seems well, so what it lacks may be a message that no wait shows,
 * such as a command of a rollback. */
static struct finding what_is_still_missing(const struct failing_job *failure)
{
    const struct ps_waits *waits = failure->waits;
    const struct finding *root = &failure->root;
    const bool has_root = failure->incident->missing.count > 0;
    const bool is_on_its_way = root->busy_link != NO_NODE || root->until_ns != NEVER ||
                               (root->is_in_transit && root->request == MESSAGE_HEARTBEAT);
    const bool has_lost_work =
        root->restarted_by > 0 && cluster_role(&failure->job->cluster, root->node) == ROLE_HETER;
    if (has_root &&
        (root->fault > 0 || has_lost_work || root->state != STATE_WAITING || is_on_its_way))
        return (struct finding){0};
    const int64_t patience_ns = rpc_patience_ns(&failure->job->rpc);
    const struct message_faults *all = &waits->activities->message_faults;
    struct message_fault latest = {0};
    for (size_t i = 0; i < all->list.count; i++) {
        const struct message_fault *hit = &all->list.items[i].last;
        const unsigned kind = message_type_kind(hit->type);
        const bool is_needed = !PS_PROTOCOL.messages[kind].is_out_of_band &&
                               !(kind == MESSAGE_CHUNK && message_fault_hit_reply(hit));
        const bool is_missing = hit->until_ns == NEVER
                                    ? time_add(hit->time_ns, patience_ns) >= waits->now_ns
                                    : hit->until_ns >= waits->now_ns;
        const bool is_past = kind != MESSAGE_COMMAND && hit->step > 0 &&
                             hit->step < waits->activities->nodes[hit->culprit].step &&
                             !failure->job->communicator.enabled;
        if (is_needed && is_missing && !is_past && hit->time_ns >= latest.time_ns) latest = *hit;
    }
    return finding_of_message(waits, latest, BEARING_EARLIER);
}

/* A trainer that skips steps finishes with fewer barriers passed than Paddle's servers count on. */
static struct finding what_made_it_skip(const struct failing_job *failure)
{
    const struct finding *root = &failure->root;
    const struct trouble *trouble = cost_ledger_trouble(failure->waits->ledger, root->node);
    if (failure->job->runtime != RUNTIME_PADDLE2 || !job_has_barrier(failure->job) ||
        root->state != STATE_FINISHED || finding_fault(root) > 0 || !trouble ||
        trouble->main_fault == 0)
        return (struct finding){0};
    struct finding cause = failure->waits->ledger->faults[trouble->main_fault - 1].worst;
    cause.bearing = BEARING_EARLIER;
    return cause;
}

/* What has held the node up, and for how much of the last `wait_ns`. */
static struct finding hold_up_within(const struct ps_waits *waits, const struct trouble *trouble,
                                     int64_t wait_ns)
{
    struct finding now = ps_waits_describe(waits, trouble->node);
    if (now.restarted_by > 0 && now.restarted_by == trouble->main_fault)
        now.held_up_ns = trouble->main_ns;
    if (trouble->main_fault == 0 || cluster_shard(&waits->job->cluster, trouble->node) == NO_NODE)
        return now;
    /* A server's steps go on as it catches up, so its hold-up is no longer of the present one. */
    const struct fault_cost *cost = &waits->ledger->faults[trouble->main_fault - 1];
    struct finding then = cost->worst;
    then.held_up_ns = cost->worst_ns - MAX(0, waits->now_ns - wait_ns - then.since_ns);
    return then.held_up_ns > now.held_up_ns ? then : now;
}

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

        const struct finding next =
            hold_up_within(waits, &waits->ledger->troubles.items[i], wait_ns);
        if (next.held_up_ns > longest.held_up_ns) longest = next;
    }
    longest.bearing = BEARING_EARLIER;
    return longest;
}

/* A node that hears nothing goes on waiting for what it waited for before, and so seems well. */
static struct finding what_is_cut_off(const struct failing_job *failure)
{
    const struct ps_waits *waits = failure->waits;
    if (finding_fault(&failure->root) > 0) return (struct finding){0};
    for (uint32_t node = 0; node < cluster_size(&failure->job->cluster); node++) {
        const struct spell cut_off = activities_history(waits->activities, node)->cut_off;
        if (cut_off.fault == 0 || !activity_is_waiting(&waits->activities->nodes[node])) continue;
        struct finding cause = absence_in(waits, node, cut_off);
        cause.bearing = BEARING_EARLIER;
        return cause;
    }
    return (struct finding){0};
}

static struct finding observed_cause(const struct failing_job *failure)
{
    /* From the surest to the least sure. */
    static struct finding (*const searches[])(const struct failing_job *) = {
        what_broke_the_count, what_took_too_many,    what_is_still_missing,
        what_made_it_skip,    what_used_up_the_wait, what_is_cut_off};
    struct finding cause = {0};
    for (size_t i = 0; i < COUNT_OF(searches) && finding_fault(&cause) == 0; i++)
        cause = searches[i](failure);
    return cause;
}

/* The node that the fault has cut off; or else the worst that it has done, or the first. */
static struct finding strike_of(const struct ps_waits *waits, uint16_t fault)
{
    const struct strike *first = &waits->activities->first_strikes[fault - 1];
    const struct fault_cost *cost = &waits->ledger->faults[fault - 1];
    ASSERT(first->spell.fault == fault || first->message.fault == fault);
    struct finding cause = cost->worst;
    if (first->spell.state == STATE_CUT_OFF || cost->worst_ns == 0 ||
        finding_fault(&cause) != fault)
        cause = first->message.fault > 0 ? finding_of_message(waits, first->message, BEARING_FATAL)
                                         : absence_in(waits, first->node, first->spell);

    return cause;
}

/* The job had to be over by then to escape its root: before that struck, or before its silence was
 * noticed. 0 if the cause would have ended it in the same way. */
static int64_t doomed_ns(const struct failing_job *failure, const struct finding *cause)
{
    const struct finding *root = &failure->root;
    if (!failure->is_by_silence)
        return root->fault > 0 && root->message_fault.fault == 0 ? root->since_ns : 0;
    const bool is_away = cause->message_fault.fault == 0 && cause->state != STATE_COMPUTING &&
                         cause->state != STATE_FINISHED;
    const bool is_silent_too =
        is_away && cause->until_ns - cause->since_ns > failure->job->heartbeat.timeout_ns;
    return is_silent_too ? 0 : failure->incident->time_ns;
}

static struct finding root_of(const struct ps_waits *waits, const struct node_set *suspects)
{
    struct diagnosis diagnosis = diagnose(&waits->graph, suspects);
    const struct finding root = diagnosis_root(&diagnosis);
    diagnosis_free(&diagnosis);
    return root;
}

void underlying_cause_set(struct ps_waits *waits, const struct incident *incident,
                          const struct node_set *suspects, const struct forecaster *forecaster)
{
    const struct failing_job failure = failing_job_make(waits, incident, root_of(waits, suspects));
    waits->graph.cause = observed_cause(&failure);
    if (!forecaster->find_cause) return;
    /* A cause that is set changes which chain leads, and where that ends. */
    const struct finding suspect =
        finding_fault(&waits->graph.cause) > 0 ? root_of(waits, suspects) : failure.root;
    int64_t completes_ns = NEVER;
    const uint16_t fault =
        forecaster->find_cause(forecaster, incident->time_ns, &suspect, &completes_ns);
    if (fault == finding_fault(&suspect)) return;
    waits->graph.cause = strike_of(waits, fault);
    const bool has_only_prolonged = completes_ns < doomed_ns(&failure, &waits->graph.cause);
    waits->graph.cause.bearing = has_only_prolonged ? BEARING_PROLONGED : BEARING_FATAL;
}
