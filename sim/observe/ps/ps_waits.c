#include "sim/observe/ps/ps_waits.h"

#include "sim/observe/ps/late_trainer.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <string.h>

enum attendance { NO_MEMBER, EXPECTED, ARRIVED };

void ps_waits_follow_rendezvous(struct ps_waits *waits, const struct observation *observation)
{
    const uint32_t trainers = waits->job->cluster.trainers;
    if (!observation_is(observation, RENDEZVOUS_KINDS)) return;
    if (!waits->at_rendezvous) waits->at_rendezvous = NEW_ARRAY(uint8_t, trainers);
    uint8_t *attendances = waits->at_rendezvous;
    if (observation->kind == OBS_JOINED) attendances[observation->peer] = EXPECTED;
    if (observation->kind == OBS_ARRIVED) attendances[observation->peer] = ARRIVED;
    if (observation->kind == OBS_EVICTED) attendances[observation->peer] = NO_MEMBER;
    for (uint32_t t = 0; t < trainers && observation->kind == OBS_OPENED; t++)
        attendances[t] = MIN(attendances[t], EXPECTED);
}

void ps_waits_follow_repeats(struct ps_waits *waits, const struct observation *observation)
{
    const struct message_fault hit = message_fault_of(&waits->job->cluster, observation);
    /* A request whose reply is lost is sent again. */
    const bool makes_a_repeat = hit.is_duplicate != message_fault_hit_reply(&hit);
    if (!message_is_barrier(message_type_kind(hit.type)) || !makes_a_repeat ||
        ps_waits_miscounted(waits))
        return;
    waits->repeat = hit;
    waits->violations_before_repeat = waits->violations->count;
}

const struct message_fault *ps_waits_miscounted(const struct ps_waits *waits)
{
    const bool has_done_harm = waits->violations->count > waits->violations_before_repeat;
    return waits->repeat.fault > 0 && has_done_harm ? &waits->repeat : NULL;
}

void ps_waits_awaited(const struct ps_waits *waits, struct node_set *awaited)
{
    const uint32_t trainers = waits->job->cluster.trainers;
    if (waits->at_rendezvous && memchr(waits->at_rendezvous, ARRIVED, trainers))
        for (uint32_t t = 0; t < trainers; t++)
            if (waits->at_rendezvous[t] == EXPECTED) node_set_append(awaited, t);
    if (waits->barrier && barrier_audit_has_waiters(waits->barrier))
        barrier_audit_roll_call(waits->barrier, NULL, awaited);
    if (job_has_bound(waits->job)) version_audit_slowest(waits->versions, awaited);
}

static const struct request_faults *hits(const struct ps_waits *waits, uint32_t requester,
                                         uint32_t answerer, enum message_kind kind)
{
    return message_faults_find(&waits->activities->message_faults, requester, answerer, kind);
}

static const struct message_fault *last_hit(const struct ps_waits *waits, uint32_t requester,
                                            uint32_t answerer, enum message_kind kind)
{
    return &hits(waits, requester, answerer, kind)->last;
}

/* Takes the message_fault as the reason unless it is too old, or has resolved itself. */
static bool blame_message(const struct ps_waits *waits, struct finding *finding,
                          const struct message_fault *message_fault, int64_t since_ns)
{
    const bool is_recent = message_fault->fault > 0 && message_fault->time_ns >= since_ns;
    /* A request that was given up on never had its answer in time, even if its last copy came. */
    const bool was_far_too_late =
        finding->has_given_up && message_fault->until_ns - message_fault->time_ns >
                                     (finding->since_ns - message_fault->time_ns) / 4;
    const bool has_arrived = message_fault->until_ns < waits->now_ns && !was_far_too_late;
    if (!is_recent || has_arrived) return false;
    if (message_fault->until_ns == NEVER && finding->state != STATE_FINISHED)
        finding->state = STATE_CUT_OFF;
    finding->message_fault = *message_fault;
    finding->fault = message_fault->fault;
    finding->until_ns = message_fault->until_ns;
    finding->waits_for = NO_NODE;
    const struct fault *fault = description_fault(waits->description, message_fault->fault);
    finding->is_lasting = message_fault->until_ns == NEVER && fault->lasts.ns == NEVER &&
                          !fault->history && fault->count == COUNT_WORD && fault->probability == 1;
    return true;
}

/* Whether the node has asked to pass the barrier that is due, and server:0 has or has not heard. */
static bool has_asked_barrier(const struct ps_waits *waits, uint32_t node,
                              const struct activity *activity, bool is_heard)
{
    const struct barrier_audit *audit = waits->barrier;
    if (!audit || node < waits->job->cluster.servers || activity->doing == DOING_GAVE_UP)
        return false;
    const struct trainer_arrivals *trainer = &audit->trainers[node - waits->job->cluster.servers];
    const enum message_kind awaited =
        audit->phase == PSIM_SEND ? MESSAGE_SEND_BARRIER : MESSAGE_FETCH_BARRIER;
    return activity->request == awaited &&
           (trainer->arrived[audit->phase] == audit->step) == is_heard;
}

static void consider_link(const struct ps_waits *waits, struct finding *finding, uint32_t link)
{
    const int64_t *free_ns = activities_history(waits->activities, link)->link_free_ns;
    const int64_t last_ns = MAX(free_ns[0], free_ns[1]);
    if (last_ns <= MAX(waits->now_ns, finding->link_free_ns)) return;
    finding->busy_link = link;
    finding->link_free_ns = last_ns;
}

static void consider_way(const struct ps_waits *waits, struct finding *finding, uint32_t peer)
{
    const struct racks *racks = &waits->description->racks;
    consider_link(waits, finding, finding->node);
    consider_link(waits, finding, peer);
    if (!racks_separate(racks, finding->node, peer)) return;
    consider_link(waits, finding, uplink_id(racks_of(racks, finding->node)));
    consider_link(waits, finding, uplink_id(racks_of(racks, peer)));
}

/* With no fault to blame, and a peer that is idle, the message may simply be on its way. */
static void blame_transit(const struct ps_waits *waits, const struct activity *activity,
                          struct finding *finding)
{

    if (waits->activities->nodes[activity->peer].doing != DOING_NOTHING ||
        activity->doing == DOING_HELD_REQUEST)
        return;
    if (PS_PROTOCOL.messages[activity->request].carries_values ||
        activity->request == MESSAGE_HETER) {
        consider_way(waits, finding, activity->peer);
    }
    const int64_t due_ns = time_add(activity->since_ns, waits->least_latency_ns);
    const bool is_due_known = waits->is_latency_constant;
    /* Only of a barrier request is it known that server:0 has yet to hear it. */
    const bool is_unheard = has_asked_barrier(waits, finding->node, activity, false) &&
                            activity->step == waits->barrier->step;
    /* One that is overdue is not on its way: something else has become of it. */
    const bool is_overdue = is_due_known && due_ns < waits->now_ns;
    const bool is_arriving = is_unheard && !is_overdue;
    if (is_arriving && is_due_known) finding->until_ns = due_ns;
    finding->is_in_transit = is_arriving || finding->busy_link != NO_NODE;
    if (finding->is_in_transit) finding->waits_for = NO_NODE;
}

/* A communicator's requests run in the background, so any of them can be what holds it up. */
static void examine_queue(const struct ps_waits *waits, struct finding *finding)
{
    const struct message_fault *latest =
        last_hit(waits, finding->node, ps_waits_coordinator(waits), MESSAGE_PUSH);
    for (uint32_t shard = 0; shard < waits->job->cluster.servers; shard++) {
        const uint32_t server = succession_primary(waits->activities->succession, shard);
        if (ps_waits_is_down(waits, server)) {
            finding->waits_for = server;
            return;
        }
        for (int is_pull = 0; is_pull < 2; is_pull++) {
            const struct message_fault *message_fault =
                last_hit(waits, finding->node, server, is_pull ? MESSAGE_PULL : MESSAGE_PUSH);
            if (message_fault->fault > 0 && message_fault->time_ns >= latest->time_ns)
                latest = message_fault;
        }
    }
    blame_message(waits, finding, latest, 0);
}

static void examine_request(const struct ps_waits *waits, const struct activity *activity,
                            struct finding *finding)
{
    finding->waits_for = activity->peer;
    finding->has_request = true;
    finding->request = activity->request;
    finding->has_given_up = activity->doing == DOING_GAVE_UP;
    const struct message_fault *message_fault =
        last_hit(waits, finding->node, activity->peer, activity->request);
    /* A lost request is no reason for anything once a repeat of it has got through. */
    const bool has_got_through = activity->doing == DOING_HELD_REQUEST
                                     ? !message_fault_hit_reply(message_fault)
                                     : has_asked_barrier(waits, finding->node, activity, true);
    const struct activity *peer = &waits->activities->nodes[activity->peer];
    const bool was_lost_first =
        finding->has_given_up && message_fault->time_ns < peer->since_ns &&
        time_add(message_fault->time_ns, waits->job->rpc.deadline_ns) >= activity->since_ns;
    const bool was_reset =
        finding->has_given_up && activities_history(waits->activities, finding->node)->was_reset;
    if ((activity_is_down(peer) && !was_lost_first && !was_reset) || has_got_through) return;
    /* Of a step's micro-batches, any may be the one that it lacks. */
    const bool is_same_batch = activity->request == MESSAGE_HETER &&
                               message_fault->step + job_threads(waits->job) > activity->step;
    const int64_t asked_ns = finding->has_given_up
                                 ? activity->asked_ns
                                 : activities_waiting_since(waits->activities, finding->node);
    if (blame_message(waits, finding, message_fault, is_same_batch ? 0 : asked_ns) ||
        activity_is_down(peer))
        return;
    blame_transit(waits, activity, finding);
    if (waits->job->communicator.enabled && !finding->is_in_transit &&
        cluster_shard(&waits->job->cluster, activity->peer) != NO_NODE &&
        waits->activities->nodes[activity->peer].doing == DOING_NOTHING)
        examine_queue(waits, finding);
}

/* A neighbour that waits too has passed its chunk on, and a link may still be carrying that. */
static void blame_busy_way(const struct ps_waits *waits, uint32_t neighbour,
                           struct finding *finding)
{
    if (waits->activities->nodes[neighbour].doing != DOING_BLOCKED) return;
    struct finding in_transit = *finding;
    consider_way(waits, &in_transit, neighbour);
    /* One that is free within the timeout is not the reason, which lies further round. */
    if (in_transit.link_free_ns <= time_add(finding->since_ns, waits->job->barrier.timeout_ns))
        return;
    *finding = in_transit;
    finding->is_in_transit = finding->has_request = true;
    finding->request = MESSAGE_CHUNK;
    finding->waits_for = NO_NODE;
}

/* One that has only just computed waits like the rest, but its first chunk is still on its way. */
static bool blame_late_chunk(const struct ps_waits *waits, struct finding *finding)
{
    const int64_t way_ns =
        waits->is_latency_constant ? waits->least_latency_ns : waits->ledger->round_trip_ns;
    const int64_t due_ns = time_add(finding->since_ns, way_ns);
    if (due_ns < waits->now_ns) return false;
    if (waits->is_latency_constant) finding->until_ns = due_ns;
    finding->is_in_transit = finding->has_request = true;
    finding->request = MESSAGE_CHUNK;
    finding->waits_for = NO_NODE;
    return true;
}

/* In a ring, the chunk that a trainer waits for is its left neighbour's request. */
static void examine_blocked(const struct ps_waits *waits, const struct activity *activity,
                            struct finding *finding)
{
    finding->waits_for = activity->peer;
    const struct message_fault *message_fault =
        &hits(waits, activity->peer, finding->node, MESSAGE_CHUNK)->last_of_request;
    if (!job_has_ring(waits->job)) {
        examine_queue(waits, finding);
        return;
    }
    if (ps_waits_is_down(waits, activity->peer)) return;
    if (message_fault->step >= activity->step && blame_message(waits, finding, message_fault, 0))
        return;
    if (!blame_late_chunk(waits, finding)) blame_busy_way(waits, activity->peer, finding);
}

/* A primary acts on nothing until its standbys have it. False if none of them is in trouble. */
static bool examine_standbys(const struct ps_waits *waits, uint32_t shard, struct finding *finding)
{
    const struct cluster *cluster = &waits->job->cluster;
    const struct trouble *trouble = cost_ledger_trouble(waits->ledger, finding->node);
    if (trouble && message_type_kind(trouble->hit.type) == MESSAGE_REPLICATE &&
        blame_message(waits, finding, &trouble->hit, 0))
        return true;
    for (uint32_t c = 0; c < cluster_copies(cluster); c++) {
        const uint32_t copy = cluster_copy(cluster, shard, c);
        if (succession_needs(waits->activities->succession, copy) && ps_waits_is_down(waits, copy))
            finding->waits_for = copy;
    }
    return finding->waits_for != NO_NODE;
}

static void examine_idle(const struct ps_waits *waits, const struct activity *activity,
                         struct finding *finding)
{
    const uint32_t shard = cluster_shard(&waits->job->cluster, finding->node);
    if (succession_primary(waits->activities->succession, shard) != finding->node ||
        examine_standbys(waits, shard, finding) || shard == COORDINATOR)
        return;
    finding->waits_for = ps_waits_coordinator(waits);
    const struct message_fault *message_fault =
        last_hit(waits, ps_waits_coordinator(waits), finding->node, MESSAGE_COMMAND);
    if (!ps_waits_is_down(waits, ps_waits_coordinator(waits)) &&
        !message_fault_hit_reply(message_fault) &&
        (message_fault->step == 0 || message_fault->step >= activity->step))
        blame_message(waits, finding, message_fault, 0);
}

static void examine_finished(const struct ps_waits *waits, const struct activity *activity,
                             struct finding *finding)
{
    const struct message_fault *completion =
        last_hit(waits, finding->node, ps_waits_coordinator(waits), MESSAGE_COMPLETE);
    const struct message_fault *recall =
        last_hit(waits, ps_waits_coordinator(waits), finding->node, MESSAGE_COMMAND);
    finding->fault = activities_history(waits->activities, finding->node)->left_by;
    if (!blame_message(waits, finding, completion, activity->since_ns) &&
        !message_fault_hit_reply(recall))
        blame_message(waits, finding, recall, activity->since_ns);
}

static bool blame_heartbeat(const struct ps_waits *waits, struct finding *finding)
{
    const struct request_faults *beats =
        hits(waits, finding->node, ps_waits_coordinator(waits), MESSAGE_HEARTBEAT);
    const int64_t silent_since_ns = waits->now_ns - waits->job->heartbeat.timeout_ns;
    return blame_message(waits, finding, &beats->last_lost_request, silent_since_ns) ||
           (beats->last.until_ns != NEVER && blame_message(waits, finding, &beats->last, 0));
}

/* The trouble of a trainer that still waits for a micro-batch that the heter lost, or NULL. */
static const struct trouble *find_lost_work(const struct ps_waits *waits, uint32_t heter)
{
    const struct cluster *cluster = &waits->job->cluster;
    if (cluster_role(cluster, heter) != ROLE_HETER) return NULL;
    for (uint32_t t = cluster_index(cluster, heter); t < cluster->trainers; t += cluster->heters) {
        const struct activity *client = &waits->activities->nodes[cluster->servers + t];
        const struct trouble *trouble = cost_ledger_trouble(waits->ledger, cluster->servers + t);
        if (client->peer == heter && trouble && trouble->fault > 0 &&
            trouble->finding.node == heter)
            return trouble;
    }
    return NULL;
}

static void add_past(const struct ps_waits *waits, const struct activity *activity,
                     struct finding *finding)
{
    const struct history *past = activities_history(waits->activities, finding->node);
    if (activity->doing == DOING_CRASHED || past->crashed_by == 0) return;
    const struct trouble *client = find_lost_work(waits, finding->node);
    const bool is_refused = !waits->job->is_elastic || finding->fault == 0;
    if (job_has_ring(waits->job) && activity->doing == DOING_GAVE_UP && is_refused) {
        /* For a ring, a trainer that has restarted is still gone. */
        *finding = (struct finding){.node = finding->node,
                                    .state = STATE_CRASHED,
                                    .since_ns = past->crashed_ns,
                                    .until_ns = NEVER,
                                    .step = past->crashed_step,
                                    .waits_for = NO_NODE,
                                    .fault = past->crashed_by,
                                    .busy_link = NO_NODE};
    } else if (client && client->finding.state == STATE_CRASHED) {
        finding->restarted_by = client->fault;
        finding->crashed_ns = client->finding.since_ns;
    } else if (client || past->crashed_step + 1 >= activity->step) {
        finding->restarted_by = past->crashed_by;
        finding->crashed_ns = past->crashed_ns;
    }
}

struct finding ps_waits_describe(const struct ps_waits *waits, uint32_t node)
{
    static const enum node_state states[] = {
        [DOING_NOT_STARTED] = STATE_NOT_STARTED, [DOING_NOTHING] = STATE_WAITING,
        [DOING_WORK] = STATE_COMPUTING,          [DOING_REQUEST] = STATE_WAITING,
        [DOING_HELD_REQUEST] = STATE_WAITING,    [DOING_BLOCKED] = STATE_WAITING,
        [DOING_PAUSED] = STATE_PAUSED,           [DOING_CRASHED] = STATE_CRASHED,
        [DOING_FINISHED] = STATE_FINISHED,       [DOING_GAVE_UP] = STATE_WAITING};
    ASSERT_ROWS(states, DOINGS);
    const struct activity *activity = &waits->activities->nodes[node];
    struct finding finding = {.node = node,
                              .state = states[activity->doing],
                              .since_ns = activity->since_ns,
                              .until_ns = NEVER,
                              .step = activity->step,
                              .waits_for = NO_NODE,
                              .busy_link = NO_NODE};
    if (activity->doing == DOING_NOT_STARTED) {
        finding.until_ns = description_start_ns(waits->description, node);
        return finding;
    }
    if (!activity_is_down(activity) && waits->silent != NO_NODE && blame_heartbeat(waits, &finding))
        return finding;
    switch (activity->doing) {
    case DOING_NOTHING: examine_idle(waits, activity, &finding); break;
    case DOING_BLOCKED: examine_blocked(waits, activity, &finding); break;
    case DOING_REQUEST:
    case DOING_HELD_REQUEST:
    case DOING_GAVE_UP: examine_request(waits, activity, &finding); break;
    case DOING_FINISHED: examine_finished(waits, activity, &finding); break;
    default:
        finding.until_ns = activity->until_ns;
        finding.fault = activity->fault;
        finding.work = activity->work;
        if (activity->doing == DOING_WORK)
            finding.since_ns = activities_waiting_since(waits->activities, node);
    }
    add_past(waits, activity, &finding);
    const struct trouble *trouble = cost_ledger_trouble(waits->ledger, node);
    if (!trouble || trouble->recent_step + 1 < activity->step) return finding;
    /* A slowing is the lesser reason if another fault has cost more than all of this work. */
    if (finding.state == STATE_COMPUTING && trouble->recent_fault != finding.fault &&
        trouble->recent_ns > finding.until_ns - finding.since_ns)
        finding.fault = 0;
    if (finding_fault(&finding) == 0) {
        finding.held_up_by = trouble->recent_fault;
        finding.held_up_ns = trouble->recent_ns;
    }
    return finding;
}

void ps_waits_set_moment(struct ps_waits *waits, int64_t now_ns, uint32_t silent)
{
    waits->now_ns = now_ns;
    waits->silent = silent;
    waits->awaited.ranges.count = waits->awaited.count = 0;
    ps_waits_awaited(waits, &waits->awaited);
    if (!waits->barrier) return;
    waits->least_transfers_ns = least_per_step_ns(waits, CATEGORY_TRANSFERRING);
    waits->least_computing_ns = least_per_step_ns(waits, CATEGORY_COMPUTING);
}

void ps_waits_note_give_up(struct ps_waits *waits, uint32_t node, const struct finding *root)
{
    int64_t *number = id_map_at(&waits->root_numbers, node);
    if (*number == 0) {
        VECTOR_PUSH(waits->roots, *root);
        *number = (int64_t)waits->roots.count;
    }
    waits->roots.items[*number - 1] = *root;
}

const struct finding *ps_waits_given_up_for(const struct ps_waits *waits, uint32_t node)
{
    if (waits->activities->nodes[node].doing != DOING_GAVE_UP) return NULL;
    const int64_t number = id_map_get(&waits->root_numbers, node);
    const struct finding *root = number > 0 ? &waits->roots.items[number - 1] : NULL;
    return root && finding_fault(root) > 0 ? root : NULL;
}

void ps_waits_free(struct ps_waits *waits)
{
    id_map_free(&waits->root_numbers);
    free(waits->roots.items);
    free(waits->at_rendezvous);
    node_set_free(&waits->awaited);
}
