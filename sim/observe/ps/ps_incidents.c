#include "sim/observe/ps/ps_incidents.h"

#include "src/base/duration.h"

/* A fault is no headline if it costs less than this share of the trainers' time, or of what the
 * costliest resource does. */
static const double NOTABLE_SHARE = 0.01, NOTABLE_BESIDE_A_RESOURCE = 0.1;

static void consider(struct ps_incidents *self, const struct incident *incident,
                     const struct node_set *suspects, bool is_final)
{
    const bool is_silence = incident->has_point && incident->point == AT_HEARTBEAT;
    ps_waits_set_moment(&self->waits, incident->time_ns,
                        is_silence ? node_set_next(&incident->missing, 0) : NO_NODE);
    if (is_final && incident->kind != INCIDENT_DIVERGED && !self->incidents->is_final)
        underlying_cause_set(&self->waits, incident, suspects, &self->forecaster);
    incidents_consider(self->incidents, incident, suspects, &self->waits.graph, is_final);
}

static void describe_round(const struct barrier_audit *audit, struct incident *incident)
{
    incident->has_point = true;
    incident->point = (uint8_t)audit->phase;
    incident->step = audit->step;
    incident->opened_ns = MIN(audit->clock_started_ns, incident->time_ns);
    barrier_audit_roll_call(audit, &incident->arrived, &incident->missing);
}

void ps_incidents_check_warning(struct ps_incidents *self, int64_t now_ns)
{
    const struct barrier_audit *audit = self->waits.barrier;
    const int64_t due_ns = time_add(audit->clock_started_ns, self->warn_ns);
    if (now_ns <= due_ns || self->warned_clock_ns == audit->clock_started_ns ||
        !barrier_audit_has_waiters(audit) || audit->server_awake_ns == NEVER)
        return;
    self->warned_clock_ns = audit->clock_started_ns;
    struct incident warning = {
        .kind = INCIDENT_WARNING, .node = ps_waits_coordinator(&self->waits), .time_ns = due_ns};
    describe_round(audit, &warning);
    incidents_list(self->incidents, &warning);
    consider(self, &warning, &warning.missing, false);
    incident_free(&warning);
}

/* A ring needs all its members, though a trainer waits only for its neighbour. */
static struct node_set ring_suspects(const struct ps_waits *waits, uint32_t first)
{
    struct node_list suspects = {0};
    VECTOR_PUSH(suspects, first);
    for (size_t i = 0; i < waits->ledger->troubles.count; i++) {
        const uint32_t node = waits->ledger->troubles.items[i].node;
        if (waits->ledger->occupations[node] == OCCUPATION_TROUBLED &&
            activity_is_down(&waits->activities->nodes[node]))
            VECTOR_PUSH(suspects, node);
    }
    /* An elastic ring may time out too often for this, and evicts them all by itself. */
    const struct activity *nodes = waits->activities->nodes;
    for (uint32_t node = 0; node < waits->job->cluster.trainers && !waits->job->is_elastic;
         node++) {
        const bool is_like_first =
            nodes[node].doing == nodes[first].doing && nodes[node].step <= nodes[first].step;
        const bool has_ended =
            nodes[node].doing == DOING_FINISHED && job_awaits_finished(waits->job);
        if (is_like_first && (nodes[node].doing == DOING_WORK || has_ended))
            VECTOR_PUSH(suspects, node);
    }
    return node_set_from_list(&suspects);
}

/* Heartbeats are missed one at a time, though one fault may have silenced many trainers. */
static struct node_set silence_suspects(const struct ps_waits *waits, uint32_t first)
{
    const struct activity *nodes = waits->activities->nodes;
    struct node_list suspects = {0};
    VECTOR_PUSH(suspects, first);
    for (size_t i = 0; i < waits->ledger->troubles.count && activity_is_down(&nodes[first]); i++) {
        const uint32_t node = waits->ledger->troubles.items[i].node;
        if (cluster_role(&waits->job->cluster, node) == ROLE_TRAINER &&
            activity_is_down(&nodes[node]) && nodes[node].fault == nodes[first].fault)
            VECTOR_PUSH(suspects, node);
    }
    return node_set_from_list(&suspects);
}

static struct node_set timeout_suspects(struct ps_waits *waits, const struct incident *timeout)
{
    if (timeout->point != AT_HEARTBEAT && timeout->point != AT_RING)
        return node_set_copy(&timeout->missing, UINT32_MAX);
    const uint32_t first = node_set_next(&timeout->missing, 0);
    if (timeout->point == AT_HEARTBEAT) return silence_suspects(waits, first);
    /* A ring's waits lead round to whoever lacks a lost chunk, unless its sender has finished. */
    ps_waits_set_moment(waits, timeout->time_ns, NO_NODE);
    const bool starts_at_waiter = waits->activities->nodes[first].has_finished &&
                                  ps_waits_describe(waits, timeout->node).message_fault.fault > 0;
    return ring_suspects(waits, starts_at_waiter ? timeout->node : first);
}

static void consider_timeout(struct ps_incidents *self, bool is_final)
{
    struct node_set suspects = timeout_suspects(&self->waits, &self->latest_timeout);
    consider(self, &self->latest_timeout, &suspects, is_final);
    node_set_free(&suspects);
}

static bool is_down_for_known_fault(const struct ps_incidents *self, uint32_t node)
{
    const struct activity *activity = &self->waits.activities->nodes[node];
    for (size_t i = 0; i < self->incidents->survived.count && activity_is_down(activity); i++) {
        const struct diagnosed_incident *kept = &self->incidents->survived.items[i];
        if (kept->fault == activity->fault && kept->incident.kind != INCIDENT_WARNING) return true;
    }
    return false;
}

static void time_out(struct ps_incidents *self, const struct observation *observation)
{
    struct incident *timeout = &self->latest_timeout;
    incident_free(timeout);
    *timeout = (struct incident){.kind = INCIDENT_TIMEOUT,
                                 .node = observation->node,
                                 .has_point = true,
                                 .point = observation->point,
                                 .step = observation->step,
                                 .opened_ns = observation->since_ns,
                                 .time_ns = observation->time_ns};
    if (wait_point_is_barrier(observation->point))
        describe_round(self->waits.barrier, timeout);
    else if (observation->point == AT_SSP_BOUND || observation->point == AT_RENDEZVOUS)
        ps_waits_awaited(&self->waits, &timeout->missing);
    else
        node_set_append(&timeout->missing, observation->peer);
    incidents_list(self->incidents, timeout);
    /* A burst silences thousands one by one, and only the first's diagnosis would be kept. */
    const bool is_known =
        observation->point == AT_HEARTBEAT && is_down_for_known_fault(self, observation->peer);
    if (!is_known) consider_timeout(self, false);
}

/* Blames whoever `node` waits for; or the node's own lost message, if that is the reason. */
static void blame_wait(struct ps_incidents *self, struct incident *incident, uint32_t node,
                       bool is_final)
{
    ps_waits_set_moment(&self->waits, incident->time_ns, NO_NODE);
    const struct finding finding = ps_waits_describe(&self->waits, node);
    const uint32_t peer =
        finding.waits_for != NO_NODE ? finding.waits_for : self->waits.activities->nodes[node].peer;
    struct node_set suspects = {0};
    const bool starts_here =
        finding.waits_for == NO_NODE || incident->report.status == STATUS_FAILED;
    if (job_has_ring(self->waits.job))
        suspects = ring_suspects(&self->waits, starts_here ? node : peer);
    else
        node_set_append(&suspects, starts_here ? node : peer);
    node_set_append(&incident->missing, finding.state == STATE_CRASHED ? node : peer);
    consider(self, incident, &suspects, is_final);
    node_set_free(&suspects);
}

static bool coordinator_is_idle(const struct ps_incidents *self)
{
    return self->waits.activities->nodes[ps_waits_coordinator(&self->waits)].doing == DOING_NOTHING;
}

/* False unless server:0 is well and its barrier lacks somebody. */
static bool blame_barrier(struct ps_incidents *self, struct incident *incident, bool is_final)
{
    const struct barrier_audit *audit = self->waits.barrier;
    if (!audit || !barrier_audit_has_waiters(audit) || !coordinator_is_idle(self) ||
        audit->complete_since_ns != NEVER || audit->server_awake_ns == NEVER)
        return false;
    describe_round(audit, incident);
    consider(self, incident, &incident->missing, is_final);
    return true;
}

static void give_up(struct ps_incidents *self, const struct observation *observation)
{
    struct incident incident = {.kind = INCIDENT_GAVE_UP,
                                .node = observation->node,
                                .step = observation->step,
                                .time_ns = observation->time_ns,
                                .report = *observation};
    incident.report.peer = self->waits.activities->nodes[observation->node].peer;
    ps_waits_set_moment(&self->waits, observation->time_ns, NO_NODE);
    const struct finding finding = ps_waits_describe(&self->waits, observation->node);
    const bool was_held = finding.waits_for != NO_NODE &&
                          cluster_shard(&self->waits.job->cluster, finding.waits_for) != NO_NODE &&
                          !activity_is_down(&self->waits.activities->nodes[finding.waits_for]) &&
                          (message_is_barrier(finding.request) || finding.request == MESSAGE_PULL);
    if (!was_held || !blame_barrier(self, &incident, observation->is_fatal))
        blame_wait(self, &incident, observation->node, observation->is_fatal);
    ps_waits_note_give_up(&self->waits, observation->node, &self->incidents->latest_root);
    incident_free(&incident);
}

void ps_incidents_observe(struct ps_incidents *self, const struct observation *observation)
{
    struct incident *timeout = &self->latest_timeout;
    if (observation_is(observation, REPEAT_KINDS))
        ps_waits_follow_repeats(&self->waits, observation);
    if (observation->kind == OBS_TIMED_OUT) time_out(self, observation);
    if (observation->kind == OBS_GAVE_UP) give_up(self, observation);
    if (observation->kind == OBS_DIVERGED)
        consider(self,
                 &(struct incident){.kind = INCIDENT_DIVERGED,
                                    .node = observation->node,
                                    .step = observation->step,
                                    .time_ns = observation->time_ns,
                                    .report = *observation},
                 &(struct node_set){0}, true);
    if (observation->kind != OBS_ABORTED) return;
    /* Without a timeout, a barrier has aborted out of turn, and the violation says so. */
    if (timeout->kind == INCIDENT_TIMEOUT && timeout->node == observation->node)
        consider_timeout(self, true);
    self->incidents->is_final = true;
}

/* The trainer that has waited longest, or NO_NODE. */
static uint32_t longest_waiting(const struct ps_waits *waits)
{
    const struct cluster *cluster = &waits->job->cluster;
    const struct activity *nodes = waits->activities->nodes;
    uint32_t found = NO_NODE;
    for (uint32_t node = cluster->servers; node < cluster->servers + cluster->trainers; node++)
        if (activity_is_waiting(&nodes[node]) &&
            (found == NO_NODE || nodes[node].since_ns < nodes[found].since_ns))
            found = node;
    return found;
}

/* False if the trainers were all lost before the server's absence could tell: the last gave up on
 * lost messages, and none on the server. */
static bool has_cost_trainers(const struct ps_waits *waits, uint32_t last, uint32_t server)
{
    const struct finding *root = last == NO_NODE ? NULL : ps_waits_given_up_for(waits, last);
    if (!root || root->message_fault.fault == 0) return true;
    for (size_t i = 0; i < waits->roots.count; i++)
        if (waits->roots.items[i].node == server) return true;
    return false;
}

static uint32_t last_lost(const struct ps_waits *waits)
{
    const struct cluster *cluster = &waits->job->cluster;
    const struct activity *nodes = waits->activities->nodes;
    uint32_t found = NO_NODE;
    for (uint32_t node = cluster->servers; node < cluster->servers + cluster->trainers; node++)
        if (nodes[node].doing != DOING_FINISHED &&
            (found == NO_NODE || nodes[node].since_ns > nodes[found].since_ns))
            found = node;
    return found;
}

/* Servers that are down for good; or else the trainers that have not finished. */
static void blame_absentees(struct ps_incidents *self, struct incident *incident)
{
    const struct cluster *cluster = &self->waits.job->cluster;
    const struct activity *nodes = self->waits.activities->nodes;
    const uint32_t last = incident->kind == INCIDENT_DESERTED ? last_lost(&self->waits) : NO_NODE;
    for (uint32_t node = 0; node < cluster_size(cluster); node++) {
        if (!succession_needs(self->waits.activities->succession, node)) continue;
        const bool is_back_in_time = incident->kind == INCIDENT_DESERTED &&
                                     nodes[node].until_ns != NEVER &&
                                     nodes[node].doing != DOING_NOT_STARTED;
        if (activity_is_down(&nodes[node]) && !is_back_in_time &&
            has_cost_trainers(&self->waits, last, node))
            node_set_append(&incident->missing, node);
    }
    const bool servers_are_up = incident->missing.count == 0;
    /* With `total_steps`, those that have ended early have left the work undone too. */
    const bool have_all_ended = incident->kind == INCIDENT_DESERTED &&
                                (last == NO_NODE || self->waits.job->total_steps > 0);
    for (uint32_t node = cluster->servers;
         servers_are_up && node < cluster->servers + cluster->trainers; node++)
        if (nodes[node].doing != DOING_FINISHED || have_all_ended)
            node_set_append(&incident->missing, node);

    consider(self, incident, &incident->missing, true);
}

static void explain_hang(struct ps_incidents *self, struct incident *hang)
{
    if (blame_barrier(self, hang, true)) return;
    const uint32_t waiter = longest_waiting(&self->waits);
    ps_waits_set_moment(&self->waits, hang->time_ns, NO_NODE);
    if (waiter == NO_NODE) {
        blame_absentees(self, hang);
    } else if (self->waits.activities->nodes[waiter].doing == DOING_HELD_REQUEST &&
               coordinator_is_idle(self) && self->waits.awaited.count > 0) {
        ps_waits_awaited(&self->waits, &hang->missing);
        consider(self, hang, &hang->missing, true);
    } else {
        hang->node = waiter;
        hang->opened_ns = self->waits.activities->nodes[waiter].since_ns;
        hang->step = self->waits.activities->nodes[waiter].step;
        blame_wait(self, hang, waiter, true);
    }
}

void ps_incidents_close(struct ps_incidents *self, struct verdict verdict)
{
    struct incident incident = {.kind = INCIDENT_HANG, .node = NO_NODE, .time_ns = verdict.time_ns};
    if (verdict.outcome == OUTCOME_HUNG) explain_hang(self, &incident);
    incident.kind = INCIDENT_DESERTED;
    if (verdict.outcome == OUTCOME_ABORTED && !self->incidents->is_final)
        blame_absentees(self, &incident);
    incident_free(&incident);
}

void ps_incidents_free(struct ps_incidents *self)
{
    incident_free(&self->latest_timeout);
    ps_waits_free(&self->waits);
}

static struct diagnosed_incident describe_lost_time(const struct fault_cost *cost)
{
    const struct finding *worst = &cost->worst;
    struct node_list nodes = {memory_copy(cost->nodes.items, cost->nodes.count, sizeof(uint32_t)),
                              cost->nodes.count};
    struct diagnosed_incident diagnosed = {.incident = {.kind = INCIDENT_LOST_TIME,
                                                        .node = worst->node,
                                                        .step = worst->step,
                                                        .time_ns = worst->since_ns},
                                           .diagnosis = {.chain = {*worst},
                                                         .length = 1,
                                                         .group_count = 1,
                                                         .culprits = node_set_from_list(&nodes)}};
    diagnosed.diagnosis.groups[0].nodes = node_set_copy(&diagnosed.diagnosis.culprits, UINT32_MAX);
    return diagnosed;
}

void ps_incidents_choose(struct ps_incidents *self, const struct costs *costs,
                         struct verdict verdict)
{
    struct incidents *incidents = self->incidents;
    if (verdict.outcome != OUTCOME_COMPLETED && verdict.outcome != OUTCOME_STOPPED) return;
    const struct fault_cost *faults = self->waits.ledger->faults;

    double most_ns = NOTABLE_SHARE * costs->total_ns;
    for (size_t a = ACCOUNT_COMPUTE + 1; a <= ACCOUNT_CHECKPOINTS; a++)
        most_ns = MAX(most_ns, NOTABLE_BESIDE_A_RESOURCE * costs->accounts[a].lost_ns);
    if (incidents->chief.kind != INCIDENT_NONE)
        most_ns = MAX(most_ns,
                      costs
                          ->accounts[incidents->chief_fault ? fault_account(incidents->chief_fault)
                                                            : ACCOUNT_OTHER_WAITS]
                          .lost_ns);
    uint16_t costliest = 0;
    for (uint16_t fault = 1; fault <= self->waits.description->fault_count; fault++) {
        if (costs->accounts[fault_account(fault)].lost_ns <= most_ns ||
            faults[fault - 1].worst_ns == 0)
            continue;
        most_ns = costs->accounts[fault_account(fault)].lost_ns;
        costliest = fault;
    }
    if (costliest == 0) return;
    for (size_t i = 0; i < incidents->survived.count; i++) {
        if (incidents->survived.items[i].fault != costliest) continue;
        incidents_replace_chief(incidents, &incidents->survived.items[i]);
        return;
    }
    struct diagnosed_incident lost_time = describe_lost_time(&faults[costliest - 1]);
    incidents_replace_chief(incidents, &lost_time);
}
