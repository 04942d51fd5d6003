#include "sim/observe/diagnosis.h"

#include "src/base/duration.h"

/* Waits can form a circle, as when a ring's chunk is lost with no fault to show for it. */
static uint32_t longest_chain(const struct evidence *evidence)
{
    const struct job *job = &evidence->plan->job;
    return job->mode == MODE_ALLREDUCE ? cluster_size(&job->cluster) : 2 * CHAIN_MAX;
}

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

static const struct mishap *mishap_of(const struct evidence *evidence, uint32_t node,
                                      enum mishap_track track)
{
    return &activities_rarities(evidence->activities, node)->mishaps[track];
}

/* Takes the mishap as the reason if it concerns `kind` and has not resolved itself. */
static bool blame_message(const struct evidence *evidence, struct finding *finding,
                          const struct mishap *mishap, enum message_kind kind, int64_t since_ns)
{
    if (mishap->fault == 0 || mishap->type / 2 != kind || mishap->time_ns < since_ns ||
        mishap->until_ns < evidence->now_ns)
        return false;
    if (mishap->until_ns == NEVER && finding->state != STATE_FINISHED)
        finding->state = STATE_CUT_OFF;
    finding->mishap = *mishap;
    finding->fault = mishap->fault;
    finding->until_ns = mishap->until_ns;
    finding->waits_for = NO_NODE;
    return true;
}

/* A lost request is no reason for anything once a repeat of it has got through. */
static bool has_got_through(const struct evidence *evidence, uint32_t node,
                            const struct activity *activity)
{
    const struct barrier_audit *audit = evidence->barrier;
    if (activity->doing == DOING_HELD_REQUEST)
        return mishap_of(evidence, node, TRACK_REQUESTS)->type % 2 == 0;
    if (!audit || node < evidence->plan->job.cluster.servers || activity->doing == DOING_GAVE_UP)
        return false;
    const struct attendance *trainer = &audit->trainers[node - evidence->plan->job.cluster.servers];
    const enum message_kind awaited =
        audit->phase == PSIM_SEND ? MESSAGE_SEND_BARRIER : MESSAGE_FETCH_BARRIER;
    return activity->detail == awaited && trainer->arrived[audit->phase] == audit->step;
}

static void examine_request(const struct evidence *evidence, const struct activity *activity,
                            struct finding *finding)
{
    finding->waits_for = activity->peer;
    finding->has_request = true;
    finding->request = activity->detail;
    finding->has_given_up = activity->doing == DOING_GAVE_UP;
    if (is_down(evidence, activity->peer) || has_got_through(evidence, finding->node, activity))
        return;
    const struct mishap *mishap = mishap_of(evidence, finding->node, TRACK_REQUESTS);
    if (!finding->has_given_up || mishap->peer == activity->peer)
        blame_message(evidence, finding, mishap, activity->detail,
                      finding->has_given_up ? activity->until_ns : activity->since_ns);
}

/* In a ring, the chunk that a trainer waits for is its left neighbour's request. */
static void examine_blocked(const struct evidence *evidence, const struct activity *activity,
                            struct finding *finding)
{
    finding->waits_for = activity->peer;
    const struct mishap *mishap = mishap_of(evidence, activity->peer, TRACK_REQUESTS);
    if (evidence->plan->job.mode != MODE_ALLREDUCE || is_down(evidence, activity->peer) ||
        mishap->type % 2 == 1 || mishap->step < activity->step)
        return;
    if (!blame_message(evidence, finding, mishap, MESSAGE_PUSH, 0)) return;
    finding->mishap.peer = activity->peer;
    finding->mishap_is_inbound = true;
}

static void examine_idle(const struct evidence *evidence, const struct activity *activity,
                         struct finding *finding)
{
    if (finding->node == COORDINATOR || finding->node >= evidence->plan->job.cluster.servers)
        return;
    finding->waits_for = COORDINATOR;
    const struct mishap *mishap = mishap_of(evidence, finding->node, TRACK_COMMANDS_TO_IT);
    if (!is_down(evidence, COORDINATOR) && (mishap->step == 0 || mishap->step >= activity->step))
        finding->mishap_is_inbound = blame_message(evidence, finding, mishap, MESSAGE_COMMAND, 0);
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
                              .waits_for = NO_NODE};
    if (activity->doing == DOING_NOT_STARTED) {
        finding.until_ns = plan_node_setup(evidence->plan, node).start_ns;
        return finding;
    }
    if (!activity_is_down(activity) && evidence->is_about_heartbeats &&
        blame_message(evidence, &finding, mishap_of(evidence, node, TRACK_HEARTBEATS),
                      MESSAGE_HEARTBEAT, 0))
        return finding;
    switch (activity->doing) {
    case DOING_NOTHING: examine_idle(evidence, activity, &finding); break;
    case DOING_BLOCKED: examine_blocked(evidence, activity, &finding); break;
    case DOING_REQUEST:
    case DOING_HELD_REQUEST:
    case DOING_GAVE_UP: examine_request(evidence, activity, &finding); break;
    case DOING_FINISHED:
        if (!blame_message(evidence, &finding, mishap_of(evidence, node, TRACK_REQUESTS),
                           MESSAGE_COMPLETE, activity->since_ns))
            finding.mishap_is_inbound =
                blame_message(evidence, &finding, mishap_of(evidence, node, TRACK_COMMANDS_TO_IT),
                              MESSAGE_COMMAND, activity->since_ns);
        break;
    default:
        finding.until_ns = activity->until_ns;
        finding.fault = activity->fault;
        finding.work = activity->detail;
    }
    const struct rarities *past = activities_rarities(evidence->activities, node);
    if (activity->doing != DOING_CRASHED && past->crashed_by > 0 &&
        past->crashed_step + 1 >= activity->step) {
        finding.restarted_by = past->crashed_by;
        finding.crashed_ns = past->crashed_ns;
    }
    return finding;
}

struct walk {
    const struct evidence *evidence;
    uint32_t first_awaited; /* By server:0, or NO_NODE. */
};

/* What the node that `finding` waits for is doing. False if `finding` is the root. */
static bool follow(const struct walk *walk, const struct finding *finding, uint32_t start,
                   struct finding *next)
{
    if (finding->waits_for == NO_NODE || finding->waits_for == start) return false;
    *next = evidence_about(walk->evidence, finding->waits_for);
    const bool is_idle =
        next->state == STATE_WAITING && next->waits_for == NO_NODE && next->fault == 0;
    const bool is_held = finding->request != MESSAGE_JOIN && finding->request != MESSAGE_PUSH;
    if (is_idle && next->node == COORDINATOR && is_held && walk->first_awaited != finding->node &&
        walk->first_awaited != start)
        next->waits_for = walk->first_awaited;
    /* A healthy node that has merely not answered yet explains nothing; one that never will does.
     */
    return !is_idle || next->waits_for != NO_NODE || next->restarted_by > 0 ||
           finding->request == MESSAGE_SEND_BARRIER || finding->request == MESSAGE_FETCH_BARRIER;
}

static void trace_chain(const struct walk *walk, uint32_t start, struct diagnosis *diagnosis)
{
    diagnosis->chain[0] = evidence_about(walk->evidence, start);
    diagnosis->length = 1;
    diagnosis->skipped = 0;
    struct finding next;
    while (diagnosis->length + diagnosis->skipped < longest_chain(walk->evidence) &&
           follow(walk, &diagnosis->chain[diagnosis->length - 1], start, &next)) {
        if (diagnosis->length == CHAIN_MAX) diagnosis->length--, diagnosis->skipped++;
        diagnosis->chain[diagnosis->length++] = next;
    }
}

static bool same_reason(const struct cause_group *group, const struct finding *first,
                        const struct finding *root)
{
    const bool is_own = first->node == root->node;
    return is_own == (group->first.node == group->root.node) &&
           (is_own || root->node == group->root.node) && root->state == group->root.state &&
           root->fault == group->root.fault;
}

/* Faults before mere slowness, and the earliest fault before its consequences. */
static bool is_deeper(const struct finding *a, const struct finding *b)
{
    const bool a_is_fault = a->fault > 0 || a->state == STATE_NOT_STARTED;
    const bool b_is_fault = b->fault > 0 || b->state == STATE_NOT_STARTED;
    return a_is_fault != b_is_fault ? a_is_fault : a->since_ns < b->since_ns;
}

static void add_to_group(struct diagnosis *diagnosis, const struct finding *first,
                         const struct finding *root)
{
    uint32_t at = 0;
    while (at < diagnosis->group_count && !same_reason(&diagnosis->groups[at], first, root)) at++;
    if (at == CAUSE_GROUPS_MAX) {
        struct cause_group *last = &diagnosis->groups[--at];
        const bool displaces = is_deeper(root, &last->root);
        diagnosis->ungrouped += displaces ? last->nodes.count : 1;
        if (!displaces) return;
        node_set_free(&last->nodes);
        diagnosis->group_count--;
    }
    if (at == diagnosis->group_count) {
        for (diagnosis->group_count++; at > 0 && is_deeper(root, &diagnosis->groups[at - 1].root);
             at--)
            diagnosis->groups[at] = diagnosis->groups[at - 1];
        diagnosis->groups[at] = (struct cause_group){.first = *first, .root = *root};
    }
    node_set_append(&diagnosis->groups[at].nodes, first->node);
}

/* Of causes that struck at one moment, the widest leads. */
static void break_ties(struct diagnosis *diagnosis)
{
    struct cause_group *groups = diagnosis->groups;
    for (uint32_t i = 1; i < diagnosis->group_count; i++) {
        if (is_deeper(&groups[0].root, &groups[i].root) ||
            groups[i].nodes.count <= groups[0].nodes.count)
            continue;
        const struct cause_group wider = groups[i];
        groups[i] = groups[0];
        groups[0] = wider;
    }
}

struct diagnosis diagnose(const struct evidence *evidence, const struct node_set *missing)
{
    struct node_set awaited = {0};
    evidence_awaited(evidence, &awaited);
    const struct walk walk = {evidence, node_set_next(&awaited, 0)};
    node_set_free(&awaited);

    struct diagnosis diagnosis = {0};
    FOR_EACH_NODE(node, missing)
    {
        trace_chain(&walk, node, &diagnosis);
        add_to_group(&diagnosis, &diagnosis.chain[0], &diagnosis.chain[diagnosis.length - 1]);
    }
    break_ties(&diagnosis);
    if (diagnosis.group_count > 0) trace_chain(&walk, diagnosis.groups[0].first.node, &diagnosis);
    FOR_EACH_NODE(node, missing)
    {
        if (diagnosis.other_count == OTHERS_MAX) break;
        if (node != diagnosis.chain[0].node)
            diagnosis.others[diagnosis.other_count++] = evidence_about(evidence, node);
    }
    return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    for (uint32_t i = 0; i < diagnosis->group_count; i++)
        node_set_free(&diagnosis->groups[i].nodes);
    *diagnosis = (struct diagnosis){0};
}
