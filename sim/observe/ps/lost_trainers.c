#include "sim/observe/ps/lost_trainers.h"

#include "src/base/duration.h"

/* How long a trainer can be down, and lose messages, before the job has lost it. */
struct limits {
    int64_t down_ns;
    int64_t cut_off_ns;
};

static bool exceeds(const struct job *job, const struct fault *fault, struct limits limits)
{
    if (fault->kind == FAULT_CRASH) return fault->restart_after_ns >= limits.down_ns;
    if (fault->kind == FAULT_PAUSE) return fault->lasts.ns >= limits.down_ns;
    if (fault->kind == FAULT_LEAVE) return job_awaits_finished(job) || job->total_steps > 0;
    if (fault->kind == FAULT_DELAY && distribution_mean(&fault->by, 0) < limits.cut_off_ns / 2)
        return false;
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
    if (trainer->fault > 0 || trainer->waits_for == NO_NODE) return *trainer;
    const struct finding peer = ps_waits_describe(waits, trainer->waits_for);
    const bool was_hindered =
        trainer->restarted_by > 0 || trainer->held_up_ns > waits->job->rpc.deadline_ns / 2;
    return peer.fault == 0 && was_hindered ? *trainer : peer;
}

static bool strikes_every_trainer(const struct failing_job *failure, uint16_t number)
{
    const struct fault *fault = fault_of(failure, number);
    const struct job *job = failure->job;
    if (fault->probability < 1 || fault->picked < fault->nodes.count || fault->history ||
        fault->at.step > job->most_steps)
        return false;
    for (size_t i = 0; i < fault->nodes.ranges.count; i++) {
        const struct node_range range = fault->nodes.ranges.items[i];
        if (range.first <= job->cluster.servers &&
            range.last + 1 >= job->cluster.servers + job->cluster.trainers)
            return true;
    }
    return false;
}

static bool strikes_every_heter(const struct cluster *cluster, const struct fault *fault)
{
    for (uint32_t h = 0; h < cluster->heters; h++)
        if (!node_set_has(&fault->nodes, cluster_node(cluster, ROLE_HETER, h))) return false;
    return cluster->heters > 0;
}

/* Whether the fault would also have taken the trainers that their own faults took first. */
static bool is_shared(const struct failing_job *failure, const struct finding *reason,
                      struct limits limits)
{
    /* One that is back has taken only the requests that came while it was away. */
    if (reason->fault == 0) return false;
    const struct cluster *cluster = &failure->job->cluster;
    const struct fault *fault = fault_of(failure, reason->fault);
    if (strikes_every_trainer(failure, reason->fault) && fault->peers.count == 0 &&
        exceeds(failure->job, fault, limits))
        return true;
    const bool has_all_heters = strikes_every_heter(cluster, fault);
    if (reason->message_fault.fault == 0)
        return cluster_shard(cluster, reason->node) != NO_NODE ||
               (cluster_role(cluster, reason->node) == ROLE_HETER && has_all_heters);
    return has_all_heters || node_set_next(&fault->nodes, 0) < cluster->servers ||
           node_set_next(&fault->nodes, cluster_node(cluster, ROLE_STANDBY, 0)) != NO_NODE;
}

struct loss {
    struct finding reason;
    int64_t time_ns;
    enum { LOST_ANYWAY, LOST, STILL_TRYING, SHARED } weight;
    uint32_t alike; /* Trainers that the same fault has taken so far. */
};

static bool outweighs(const struct loss *a, const struct loss *b)
{
    if (a->weight != b->weight) return a->weight > b->weight;
    if (a->weight == SHARED && a->reason.is_lasting != b->reason.is_lasting)
        return a->reason.is_lasting;
    return a->alike != b->alike ? a->alike > b->alike : a->time_ns > b->time_ns;
}

/* The job has outlived each loss but the last. So the cause is one that a single fault is to blame
 * for: the one that took most, and else the last. */
static struct finding decisive_loss(const struct failing_job *failure, const struct node_set *lost,
                                    int64_t down_ns)
{
    const struct ps_waits *waits = failure->waits;
    const struct job *job = failure->job;
    const int64_t last_attempt_ns = rpc_patience_ns(&job->rpc) - job->rpc.deadline_ns;
    const struct limits limits = {
        down_ns, MIN(down_ns, job->rpc.deadline_ns == NEVER ? NEVER : last_attempt_ns)};
    uint32_t *taken = NEW_ARRAY(uint32_t, waits->description->fault_count + 1);
    struct loss decisive = {0};
    FOR_EACH_NODE (node, lost) {
        const struct finding trainer = ps_waits_describe(waits, node);
        struct loss loss = {reason_for_loss(waits, &trainer), trainer.since_ns, LOST};
        const uint16_t fault = finding_fault(&loss.reason);
        if (fault == 0) continue;
        loss.alike = ++taken[fault];
        /* One that is cut off for good, and still tries, keeps even a quorum from its end. */
        if (loss.reason.is_lasting && !loss.reason.has_given_up) loss.weight = STILL_TRYING;
        const bool is_for_another = cluster_role(&job->cluster, loss.reason.node) == ROLE_TRAINER;
        if (is_lost_anyway(waits, is_for_another ? loss.reason.node : node, fault, limits))
            loss.weight = LOST_ANYWAY;
        if (is_shared(failure, &loss.reason, limits)) loss.weight = SHARED;
        if (outweighs(&loss, &decisive)) decisive = loss;
    }
    free(taken);
    return decisive.reason;
}

/* An elastic ring forms again without the missing, unless none that came holds the parameters. */
static bool has_lost_parameters(const struct failing_job *failure)
{
    const struct incident *incident = failure->incident;
    return job_reforms_ring(failure->job) &&
           (incident->has_point ? incident->point == AT_RENDEZVOUS
                                : incident->report.status == STATUS_FAILED);
}

static struct finding what_took_the_holders(const struct failing_job *failure)
{
    struct node_set trainers = {0};
    for (uint32_t t = 0; t < failure->job->cluster.trainers; t++) node_set_append(&trainers, t);
    const struct finding cause = decisive_loss(failure, &trainers, 0);
    node_set_free(&trainers);
    return cause;
}

struct finding what_took_too_many(const struct failing_job *failure)
{
    const struct job *job = failure->job;
    const struct incident *incident = failure->incident;
    struct finding cause = {0};
    if (incident->kind == INCIDENT_DESERTED && job_is_tolerant(job))
        cause = decisive_loss(failure, &incident->missing, NEVER);
    else if (job_has_quorum(job) && incident->has_point && !failure->is_by_silence)
        cause = decisive_loss(failure, &incident->missing, barrier_patience_ns(job));
    else if (has_lost_parameters(failure))
        cause = what_took_the_holders(failure);
    cause.bearing = BEARING_EARLIER;
    return cause;
}
