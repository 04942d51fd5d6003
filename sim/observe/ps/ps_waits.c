#include "sim/observe/ps/ps_waits.h"

#include "src/base/duration.h"

void evidence_awaited(const struct evidence *evidence, struct node_set *awaited)
{
    if (evidence->barrier && barrier_audit_has_waiters(evidence->barrier))
        barrier_audit_roll_call(evidence->barrier, NULL, awaited);
    if (evidence->plan->job.mode == MODE_SSP) version_audit_slowest(evidence->versions, awaited);
}

static bool is_down(const struct evidence *evidence, uint32_t node)
{
    return activity_is_down(&evidence->activities->nodes[node]);
}

static const struct message_fault *message_fault_of(const struct evidence *evidence,
                                                    uint32_t requester, uint32_t answerer,
                                                    enum message_kind kind)
{
    return message_faults_find(&evidence->activities->message_faults, requester, answerer, kind);
}

/* Takes the message_fault as the reason unless it is too old, or has resolved itself. */
static bool blame_message(const struct evidence *evidence, struct finding *finding,
                          const struct message_fault *message_fault, int64_t since_ns)
{
    if (message_fault->fault == 0 || message_fault->time_ns < since_ns ||
        message_fault->until_ns < evidence->now_ns)
        return false;
    if (message_fault->until_ns == NEVER && finding->state != STATE_FINISHED)
        finding->state = STATE_CUT_OFF;
    finding->message_fault = *message_fault;
    finding->fault = message_fault->fault;
    finding->until_ns = message_fault->until_ns;
    finding->waits_for = NO_NODE;
    return true;
}

/* Whether the node has asked to pass the barrier that is due, and server:0 has or has not heard. */
static bool has_asked_barrier(const struct evidence *evidence, uint32_t node,
                              const struct activity *activity, bool is_heard)
{
    const struct barrier_audit *audit = evidence->barrier;
    if (!audit || node < evidence->plan->job.cluster.servers || activity->doing == DOING_GAVE_UP)
        return false;
    const struct trainer_arrivals *trainer =
        &audit->trainers[node - evidence->plan->job.cluster.servers];
    const enum message_kind awaited =
        audit->phase == PSIM_SEND ? MESSAGE_SEND_BARRIER : MESSAGE_FETCH_BARRIER;
    return activity->detail == awaited &&
           (trainer->arrived[audit->phase] == audit->step) == is_heard;
}

static void consider_link(const struct evidence *evidence, struct finding *finding, uint32_t node)
{
    const int64_t *free_ns = activities_history(evidence->activities, node)->link_free_ns;
    const int64_t last_ns = MAX(free_ns[0], free_ns[1]);
    if (last_ns <= MAX(evidence->now_ns, finding->link_free_ns)) return;
    finding->busy_link = node;
    finding->link_free_ns = last_ns;
}

/* With no fault to blame, and a peer that is idle, the message may simply be on its way. */
static void blame_transit(const struct evidence *evidence, const struct activity *activity,
                          struct finding *finding)
{
    const struct scenario *scenario = evidence->plan->scenario;
    if (evidence->activities->nodes[activity->peer].doing != DOING_NOTHING ||
        activity->doing == DOING_HELD_REQUEST)
        return;
    if (activity->detail == MESSAGE_PUSH || activity->detail == MESSAGE_PULL ||
        activity->detail == MESSAGE_HETER) {
        consider_link(evidence, finding, finding->node);
        consider_link(evidence, finding, activity->peer);
    }
    const int64_t due_ns = time_add(activity->since_ns, evidence->plan->lookahead_ns);
    const bool is_due_known = scenario->latency.kind == DISTRIBUTION_CONSTANT;
    const bool is_arriving = has_asked_barrier(evidence, finding->node, activity, false) &&
                             activity->step == evidence->barrier->step &&
                             (due_ns >= evidence->now_ns || !is_due_known);
    if (is_arriving && is_due_known) finding->until_ns = due_ns;
    finding->is_in_transit = is_arriving || finding->busy_link != NO_NODE;
    if (finding->is_in_transit) finding->waits_for = NO_NODE;
}

/* A communicator's requests run in the background, so any of them can be what holds it up. */
static void examine_queue(const struct evidence *evidence, struct finding *finding)
{
    const struct message_fault *latest =
        message_fault_of(evidence, finding->node, COORDINATOR, MESSAGE_PUSH);
    for (uint32_t server = 0; server < evidence->plan->job.cluster.servers; server++) {
        if (is_down(evidence, server)) {
            finding->waits_for = server;
            return;
        }
        for (int is_pull = 0; is_pull < 2; is_pull++) {
            const struct message_fault *message_fault = message_fault_of(
                evidence, finding->node, server, is_pull ? MESSAGE_PULL : MESSAGE_PUSH);
            if (message_fault->fault > 0 && message_fault->time_ns >= latest->time_ns)
                latest = message_fault;
        }
    }
    blame_message(evidence, finding, latest, 0);
}

static void examine_request(const struct evidence *evidence, const struct activity *activity,
                            struct finding *finding)
{
    finding->waits_for = activity->peer;
    finding->has_request = true;
    finding->request = activity->detail;
    finding->has_given_up = activity->doing == DOING_GAVE_UP;
    const struct message_fault *message_fault =
        message_fault_of(evidence, finding->node, activity->peer, activity->detail);
    /* A lost request is no reason for anything once a repeat of it has got through. */
    const bool has_got_through = activity->doing == DOING_HELD_REQUEST
                                     ? !message_fault_hit_reply(message_fault)
                                     : has_asked_barrier(evidence, finding->node, activity, true);
    if (is_down(evidence, activity->peer) || has_got_through) return;
    if (blame_message(evidence, finding, message_fault,
                      finding->has_given_up ? activity->until_ns : activity->since_ns))
        return;
    blame_transit(evidence, activity, finding);
    if (evidence->plan->job.communicator.enabled && !finding->is_in_transit &&
        activity->peer < evidence->plan->job.cluster.servers &&
        evidence->activities->nodes[activity->peer].doing == DOING_NOTHING)
        examine_queue(evidence, finding);
}

/* In a ring, the chunk that a trainer waits for is its left neighbour's request. */
static void examine_blocked(const struct evidence *evidence, const struct activity *activity,
                            struct finding *finding)
{
    finding->waits_for = activity->peer;
    const struct message_fault *message_fault =
        message_fault_of(evidence, activity->peer, finding->node, MESSAGE_PUSH);
    if (evidence->plan->job.mode != MODE_ALLREDUCE)
        examine_queue(evidence, finding);
    else if (!is_down(evidence, activity->peer) && !message_fault_hit_reply(message_fault) &&
             message_fault->step >= activity->step)
        blame_message(evidence, finding, message_fault, 0);
}

static void examine_idle(const struct evidence *evidence, const struct activity *activity,
                         struct finding *finding)
{
    if (finding->node == COORDINATOR || finding->node >= evidence->plan->job.cluster.servers)
        return;
    finding->waits_for = COORDINATOR;
    const struct message_fault *message_fault =
        message_fault_of(evidence, COORDINATOR, finding->node, MESSAGE_COMMAND);
    if (!is_down(evidence, COORDINATOR) && !message_fault_hit_reply(message_fault) &&
        (message_fault->step == 0 || message_fault->step >= activity->step))
        blame_message(evidence, finding, message_fault, 0);
}

static void examine_finished(const struct evidence *evidence, const struct activity *activity,
                             struct finding *finding)
{
    const struct message_fault *farewell =
        message_fault_of(evidence, finding->node, COORDINATOR, MESSAGE_COMPLETE);
    const struct message_fault *recall =
        message_fault_of(evidence, COORDINATOR, finding->node, MESSAGE_COMMAND);
    if (!blame_message(evidence, finding, farewell, activity->since_ns) &&
        !message_fault_hit_reply(recall))
        blame_message(evidence, finding, recall, activity->since_ns);
}

static void add_past(const struct evidence *evidence, const struct activity *activity,
                     struct finding *finding)
{
    const struct history *past = activities_history(evidence->activities, finding->node);
    if (activity->doing == DOING_CRASHED || past->crashed_by == 0) return;
    if (evidence->plan->job.mode == MODE_ALLREDUCE && activity->doing == DOING_GAVE_UP) {
        /* For a ring, a trainer that has restarted is still gone. */
        *finding = (struct finding){.node = finding->node,
                                    .state = STATE_CRASHED,
                                    .since_ns = past->crashed_ns,
                                    .until_ns = NEVER,
                                    .step = past->crashed_step,
                                    .waits_for = NO_NODE,
                                    .fault = past->crashed_by,
                                    .busy_link = NO_NODE};
    } else if (past->crashed_step + 1 >= activity->step) {
        finding->restarted_by = past->crashed_by;
        finding->crashed_ns = past->crashed_ns;
    }
}

struct finding evidence_about(const struct evidence *evidence, uint32_t node)
{
    static const enum node_state states[] = {
        [DOING_NOT_STARTED] = STATE_NOT_STARTED, [DOING_NOTHING] = STATE_WAITING,
        [DOING_WORK] = STATE_COMPUTING,          [DOING_REQUEST] = STATE_WAITING,
        [DOING_HELD_REQUEST] = STATE_WAITING,    [DOING_BLOCKED] = STATE_WAITING,
        [DOING_PAUSED] = STATE_PAUSED,           [DOING_CRASHED] = STATE_CRASHED,
        [DOING_FINISHED] = STATE_FINISHED,       [DOING_GAVE_UP] = STATE_WAITING};
    const struct activity *activity = &evidence->activities->nodes[node];
    struct finding finding = {.node = node,
                              .state = states[activity->doing],
                              .since_ns = activity->since_ns,
                              .until_ns = NEVER,
                              .step = activity->step,
                              .waits_for = NO_NODE,
                              .busy_link = NO_NODE};
    if (activity->doing == DOING_NOT_STARTED) {
        finding.until_ns = plan_node_setup(evidence->plan, node).start_ns;
        return finding;
    }
    if (!activity_is_down(activity) && evidence->is_about_heartbeats &&
        blame_message(evidence, &finding,
                      message_fault_of(evidence, node, COORDINATOR, MESSAGE_HEARTBEAT), 0))
        return finding;
    switch (activity->doing) {
    case DOING_NOTHING: examine_idle(evidence, activity, &finding); break;
    case DOING_BLOCKED: examine_blocked(evidence, activity, &finding); break;
    case DOING_REQUEST:
    case DOING_HELD_REQUEST:
    case DOING_GAVE_UP: examine_request(evidence, activity, &finding); break;
    case DOING_FINISHED: examine_finished(evidence, activity, &finding); break;
    default:
        finding.until_ns = activity->until_ns;
        finding.fault = activity->fault;
        finding.work = activity->detail;
    }
    add_past(evidence, activity, &finding);
    return finding;
}
