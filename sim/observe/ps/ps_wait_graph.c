/* The edges between the findings of ps_waits.c: which waits explain a node's own, and which end. */
#include "sim/observe/ps/ps_waits.h"

#include "sim/observe/ps/late_trainer.h"
#include "src/base/duration.h"

enum meeting {
    AT_COORDINATOR = 1, /* Its barrier, or ssp's bound. */
    AT_OTHER_SERVER,    /* In Paddle each has a barrier, which goes on waiting for those who go. */
};

static bool has_own_barrier(const struct ps_waits *waits, uint32_t node)
{
    return waits->job->runtime == RUNTIME_PADDLE2 && job_has_barrier(waits->job) &&
           node != COORDINATOR && node < waits->job->cluster.servers;
}

static struct node_set trainers_away(const struct ps_waits *waits)
{
    const struct cluster *cluster = &waits->job->cluster;
    struct node_set away = {0};
    for (uint32_t node = cluster->servers; node < cluster->servers + cluster->trainers; node++)
        if (ps_waits_is_down(waits, node) || waits->activities->nodes[node].doing == DOING_FINISHED)
            node_set_append(&away, node);
    return away;
}

static bool misses_trainers(const struct ps_waits *waits, const struct finding *server)
{
    if (!has_own_barrier(waits, server->node) || server->state != STATE_WAITING ||
        server->fault > 0)
        return false;
    struct node_set away = trainers_away(waits);
    const bool is_anyone_away = away.count > 0;
    node_set_free(&away);
    return is_anyone_away;
}

static bool is_idle(const struct finding *finding)
{
    return finding->state == STATE_WAITING && finding->waits_for == NO_NODE &&
           finding->fault == 0 && !finding->is_in_transit;
}

/* An idle peer is part of the reason only if it is keeping the answer back, or has forgotten the
 * request in a crash. */
static bool peer_explains(const struct ps_waits *waits, const struct finding *waiter)
{
    const struct finding peer = ps_waits_describe(waits, waiter->waits_for);
    /* One that is making up for a crash is late for that, and not for a server that is well. */
    const bool crashed_later = peer.restarted_by > 0 && peer.crashed_ns < waiter->crashed_ns;
    if (crashed_later && !waiter->has_request && is_idle(&peer)) return false;
    const bool peer_is_well = finding_fault(&peer) == 0 && peer.state == STATE_WAITING &&
                              !ps_waits_is_down(waits, ps_waits_coordinator(waits));
    if (waiter->restarted_by > 0 && peer_is_well && waiter->has_request && !waiter->has_given_up &&
        peer.node != ps_waits_coordinator(waits))
        return false;
    if (!is_idle(&peer) || peer.restarted_by > 0) return true;
    if (!waiter->has_request) return false;
    const bool awaits_another = waits->awaited.count > node_set_has(&waits->awaited, waiter->node);
    const bool is_answered_at_once = (waiter->request == MESSAGE_JOIN && !waits->job->is_elastic) ||
                                     waiter->request == MESSAGE_PUSH;
    return message_is_barrier(waiter->request) ||
           (peer.node == ps_waits_coordinator(waits) && awaits_another && !is_answered_at_once);
}

/* Whether the waits still lead to it. */
static bool is_still_so(const struct ps_waits *waits, const struct finding *then)
{
    const bool is_trainer = cluster_role(&waits->job->cluster, then->node) == ROLE_TRAINER;
    if (is_trainer && !node_set_has(&waits->awaited, then->node)) return false;
    const struct finding now = ps_waits_describe(waits, then->node);
    return now.fault == finding_fault(then) || now.restarted_by == finding_fault(then);
}

/* What the finding's fault has added to its wait; NEVER if that is not bounded. */
static int64_t added_ns(const struct ps_waits *waits, const struct finding *finding)
{
    const struct trouble *trouble = cost_ledger_trouble(waits->ledger, finding->node);
    const int64_t before_ns =
        trouble && trouble->recent_fault == finding_fault(finding) ? trouble->recent_ns : 0;
    if (finding->message_fault.fault > 0)
        return time_add(before_ns,
                        message_fault_added_ns(&finding->message_fault, waits->description));
    if (finding->fault == 0) return finding->restarted_by > 0 ? NEVER : finding->held_up_ns;
    if (finding->state != STATE_COMPUTING) return NEVER;
    const double share =
        1 - 1 / MAX(1, description_fault(waits->description, finding->fault)->factor);
    if (share > 0.5) return NEVER;
    return time_add(before_ns,
                    time_from_double(share * (double)(finding->until_ns - finding->since_ns)));
}

/* Whether it has a fault, and would still be too late without that. */
static bool is_blameless(const struct ps_waits *waits, const struct finding *finding)
{
    if (finding_fault(finding) == 0) return false;
    const int64_t ns = added_ns(waits, finding);
    /* A trainer ends after as many steps, however long they take. */
    if (finding->state == STATE_FINISHED && finding->fault == 0) return finding->restarted_by == 0;
    const int64_t until_ns =
        finding->busy_link != NO_NODE ? finding->link_free_ns : finding->until_ns;
    return until_ns != NEVER && ns < until_ns - waits->now_ns;
}

static struct finding without_fault(struct finding finding)
{
    if (finding.message_fault.fault > 0) {
        finding.is_in_transit = finding.has_request = true;
        finding.request = (uint8_t)message_type_kind(finding.message_fault.type);
    }
    finding.fault = finding.held_up_by = 0;
    finding.message_fault = (struct message_fault){0};
    return finding;
}

/* Heartbeats go on whatever a trainer computes or waits for, so only the network is left. */
static bool has_late_heartbeat(const struct ps_waits *waits, const struct finding *finding)
{
    const struct activity *activity = &waits->activities->nodes[finding->node];
    const int64_t slack_ns = waits->job->heartbeat.timeout_ns - waits->job->heartbeat.every_ns;
    const bool beats = activity_is_waiting(activity) || activity->doing == DOING_WORK;
    return finding->node == waits->silent && beats && finding->message_fault.fault == 0 &&
           finding->restarted_by == 0 && finding->held_up_ns < slack_ns / 2 &&
           ps_waits_describe(waits, ps_waits_coordinator(waits)).held_up_ns < slack_ns / 2 &&
           !waits->is_latency_constant;
}

static struct finding examine(const struct wait_graph *graph, uint32_t node)
{
    const struct ps_waits *waits = OWNER(graph, const struct ps_waits, graph);
    struct finding finding = ps_waits_describe(waits, node);
    if (is_blameless(waits, &finding)) finding = without_fault(finding);
    late_trainer_explain(waits, &finding);
    if (has_late_heartbeat(waits, &finding) && finding.request != MESSAGE_HEARTBEAT)
        return (struct finding){node,
                                STATE_WAITING,
                                waits->now_ns - waits->job->heartbeat.timeout_ns,
                                NEVER,
                                finding.step,
                                NO_NODE,
                                .has_request = true,
                                .request = MESSAGE_HEARTBEAT,
                                .is_in_transit = true,
                                .busy_link = NO_NODE};
    if (node == ps_waits_coordinator(waits) && is_idle(&finding) && waits->awaited.count > 0)
        finding.meeting = AT_COORDINATOR;
    else if (misses_trainers(waits, &finding))
        finding.meeting = AT_OTHER_SERVER;
    else if (finding.waits_for != NO_NODE)
        finding.is_root = !peer_explains(waits, &finding);
    /* What it gave up for may be long over. */
    const struct finding *root = ps_waits_given_up_for(waits, node);
    if (root && finding.fault == 0 && !is_still_so(waits, root)) {
        finding.is_root = true;
        finding.restarted_by = 0;
        finding.held_up_by = finding_fault(root);
        finding.held_up_ns = finding.since_ns - waits->activities->nodes[node].asked_ns;
    }

    return finding;
}

static void list_absent(const struct wait_graph *graph, uint32_t meeting, struct node_set *absent)
{
    const struct ps_waits *waits = OWNER(graph, const struct ps_waits, graph);
    *absent = meeting == AT_COORDINATOR ? node_set_copy(&waits->awaited, UINT32_MAX)
                                        : trainers_away(waits);
}

const struct wait_graph PS_WAIT_GRAPH = {examine, list_absent};
