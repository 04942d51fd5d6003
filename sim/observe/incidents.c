#include "sim/observe/incidents.h"

#include "src/base/duration.h"

static void free_incident(struct incident *incident)
{
    node_set_free(&incident->arrived);
    node_set_free(&incident->missing);
    *incident = (struct incident){0};
}

static void free_list(struct incident_list *list)
{
    for (size_t i = 0; i < list->kept.count; i++) free_incident(&list->kept.items[i]);
    free(list->kept.items);
}

void incidents_free(struct incidents *incidents)
{
    free_list(&incidents->barrier_timeouts);
    free_list(&incidents->heartbeat_timeouts);
    free_list(&incidents->barrier_warnings);
    free_incident(&incidents->latest_timeout);
    free_incident(&incidents->chief);
    diagnosis_free(&incidents->diagnosis);
    node_set_free(&incidents->first_missing);
}

static struct node_set copy_nodes(const struct node_set *set, uint32_t most)
{
    struct node_set copy = {0};
    FOR_EACH_NODE(node, set)
    {
        if (copy.count == most) break;
        node_set_append(&copy, node);
    }
    return copy;
}

static void add_to_list(struct incident_list *list, const struct incident *incident)
{
    if (list->count++ >= INCIDENTS_KEPT) return;
    struct incident brief = *incident;
    brief.arrived = (struct node_set){0};
    brief.missing = copy_nodes(&incident->missing, NAMES_KEPT);
    brief.missing_count = incident->missing.count;
    VECTOR_PUSH(list->kept, brief);
}

/* The diagnosis starts from `suspects`. */
static void consider(struct incidents *incidents, const struct incident *incident,
                     const struct node_set *suspects, bool is_final)
{
    const enum incident_kind chief = incidents->chief.kind;
    const bool outranks =
        chief == INCIDENT_NONE || (chief == INCIDENT_WARNING && incident->kind != chief);
    if (incidents->is_final || !(is_final || outranks)) return;
    free_incident(&incidents->chief);
    diagnosis_free(&incidents->diagnosis);
    incidents->chief = *incident;
    incidents->chief.arrived = copy_nodes(&incident->arrived, UINT32_MAX);
    incidents->chief.missing = copy_nodes(&incident->missing, UINT32_MAX);
    incidents->chief.missing_count = incident->missing.count;
    incidents->is_final = is_final;
    incidents->evidence.now_ns = incident->time_ns;
    incidents->evidence.is_about_heartbeats =
        incident->has_point && incident->point == AT_HEARTBEAT;
    incidents->diagnosis = diagnose(&incidents->evidence, suspects);
}

static void describe_round(const struct barrier_audit *audit, struct incident *incident)
{
    incident->has_point = true;
    incident->point = (uint8_t)audit->phase;
    incident->step = audit->step;
    incident->opened_ns = MIN(audit->clock_started_ns, incident->time_ns);
    barrier_audit_roll_call(audit, &incident->arrived, &incident->missing);
}

void incidents_check_warning(struct incidents *incidents, int64_t now_ns)
{
    const struct barrier_audit *audit = incidents->evidence.barrier;
    const int64_t due_ns = time_add(audit->clock_started_ns, audit->plan->scenario->warn_ns);
    if (now_ns <= due_ns || incidents->warned_clock_ns == audit->clock_started_ns ||
        !barrier_audit_has_waiters(audit) || audit->server_awake_ns == NEVER)
        return;
    incidents->warned_clock_ns = audit->clock_started_ns;
    struct incident warning = {.kind = INCIDENT_WARNING, .node = COORDINATOR, .time_ns = due_ns};
    describe_round(audit, &warning);
    add_to_list(&incidents->barrier_warnings, &warning);
    consider(incidents, &warning, &warning.missing, false);
    free_incident(&warning);
}

static void time_out(struct incidents *incidents, const struct observation *observation)
{
    struct incident *timeout = &incidents->latest_timeout;
    free_incident(timeout);
    *timeout = (struct incident){.kind = INCIDENT_TIMEOUT,
                                 .node = observation->node,
                                 .has_point = true,
                                 .point = observation->detail,
                                 .step = observation->step,
                                 .opened_ns = observation->value,
                                 .time_ns = observation->time_ns};
    if (observation->detail <= AT_FETCH_BARRIER)
        describe_round(incidents->evidence.barrier, timeout);
    else if (observation->detail == AT_SSP_BOUND)
        evidence_awaited(&incidents->evidence, &timeout->missing);
    else
        node_set_append(&timeout->missing, observation->peer);
    if (incidents->barrier_timeouts.count + incidents->heartbeat_timeouts.count == 0)
        incidents->first_missing = copy_nodes(&timeout->missing, UINT32_MAX);
    add_to_list(observation->detail == AT_HEARTBEAT ? &incidents->heartbeat_timeouts
                                                    : &incidents->barrier_timeouts,
                timeout);
    consider(incidents, timeout, &timeout->missing, false);
}

/* Blames whoever `node` waits for; or the node's own lost message, if that is the reason. */
static void blame_wait(struct incidents *incidents, struct incident *incident, uint32_t node,
                       bool is_final)
{
    incidents->evidence.now_ns = incident->time_ns;
    incidents->evidence.is_about_heartbeats = false;
    const struct finding finding = evidence_about(&incidents->evidence, node);
    const uint32_t peer = finding.waits_for != NO_NODE
                              ? finding.waits_for
                              : incidents->evidence.activities->nodes[node].peer;
    struct node_set suspects = {0};
    const bool starts_here =
        finding.waits_for == NO_NODE || incident->report.value == STATUS_FAILED;
    node_set_append(&suspects, starts_here ? node : peer);
    node_set_append(&incident->missing, finding.state == STATE_CRASHED ? node : peer);
    consider(incidents, incident, &suspects, is_final);
    node_set_free(&suspects);
}

static bool coordinator_is_idle(const struct incidents *incidents)
{
    return incidents->evidence.activities->nodes[COORDINATOR].doing == DOING_NOTHING;
}

/* False unless server:0 is well and its barrier lacks somebody. */
static bool blame_barrier(struct incidents *incidents, struct incident *incident, bool is_final)
{
    const struct barrier_audit *audit = incidents->evidence.barrier;
    if (!audit || !barrier_audit_has_waiters(audit) || !coordinator_is_idle(incidents) ||
        audit->complete_since_ns != NEVER || audit->server_awake_ns == NEVER)
        return false;
    describe_round(audit, incident);
    consider(incidents, incident, &incident->missing, is_final);
    return true;
}

static void give_up(struct incidents *incidents, const struct observation *observation)
{
    struct incident incident = {.kind = INCIDENT_GAVE_UP,
                                .node = observation->node,
                                .step = observation->step,
                                .time_ns = observation->time_ns,
                                .report = *observation};
    incidents->evidence.now_ns = observation->time_ns;
    const struct finding finding = evidence_about(&incidents->evidence, observation->node);
    const bool was_held =
        finding.waits_for != NO_NODE &&
        finding.waits_for < incidents->evidence.plan->job.cluster.servers &&
        !activity_is_down(&incidents->evidence.activities->nodes[finding.waits_for]) &&
        finding.request >= MESSAGE_SEND_BARRIER && finding.request <= MESSAGE_FETCH_BARRIER;
    if (!was_held || !blame_barrier(incidents, &incident, observation->count))
        blame_wait(incidents, &incident, observation->node, observation->count);
    free_incident(&incident);
}

void incidents_observe(struct incidents *incidents, const struct observation *observation)
{
    struct incident *timeout = &incidents->latest_timeout;
    if (observation->kind == OBS_TIMED_OUT) time_out(incidents, observation);
    if (observation->kind == OBS_GAVE_UP) give_up(incidents, observation);
    if (observation->kind == OBS_DIVERGED)
        consider(incidents,
                 &(struct incident){.kind = INCIDENT_DIVERGED,
                                    .node = observation->node,
                                    .step = observation->step,
                                    .time_ns = observation->time_ns,
                                    .report = *observation},
                 &(struct node_set){0}, true);
    if (observation->kind != OBS_ABORTED) return;
    /* Without a timeout, a barrier has aborted out of turn, and the violation says so. */
    if (timeout->kind == INCIDENT_TIMEOUT && timeout->node == observation->node)
        consider(incidents, timeout, &timeout->missing, true);
    incidents->is_final = true;
}

/* The trainer that has waited longest, or NO_NODE. */
static uint32_t longest_waiting(const struct evidence *evidence)
{
    const struct cluster *cluster = &evidence->plan->job.cluster;
    const struct activity *nodes = evidence->activities->nodes;
    uint32_t found = NO_NODE;
    for (uint32_t node = cluster->servers; node < cluster->servers + cluster->trainers; node++)
        if (nodes[node].doing >= DOING_REQUEST && nodes[node].doing <= DOING_BLOCKED &&
            (found == NO_NODE || nodes[node].since_ns < nodes[found].since_ns))
            found = node;
    return found;
}

/* Servers that are down; or else the trainers that have not finished. */
static void blame_absentees(struct incidents *incidents, struct incident *incident)
{
    const struct cluster *cluster = &incidents->evidence.plan->job.cluster;
    const struct activity *nodes = incidents->evidence.activities->nodes;
    for (uint32_t node = 0; node < cluster->servers; node++)
        if (activity_is_down(&nodes[node])) node_set_append(&incident->missing, node);
    const bool servers_are_up = incident->missing.count == 0;
    for (uint32_t node = cluster->servers;
         servers_are_up && node < cluster->servers + cluster->trainers; node++)
        if (nodes[node].doing != DOING_FINISHED) node_set_append(&incident->missing, node);
    consider(incidents, incident, &incident->missing, true);
}

static void explain_hang(struct incidents *incidents, struct incident *hang)
{
    if (blame_barrier(incidents, hang, true)) return;
    const uint32_t waiter = longest_waiting(&incidents->evidence);
    if (waiter == NO_NODE) {
        blame_absentees(incidents, hang);
    } else if (incidents->evidence.activities->nodes[waiter].doing == DOING_HELD_REQUEST &&
               coordinator_is_idle(incidents)) {
        evidence_awaited(&incidents->evidence, &hang->missing);
        consider(incidents, hang, &hang->missing, true);
    } else {
        hang->node = waiter;
        hang->opened_ns = incidents->evidence.activities->nodes[waiter].since_ns;
        hang->step = incidents->evidence.activities->nodes[waiter].step;
        blame_wait(incidents, hang, waiter, true);
    }
}

void incidents_close(struct incidents *incidents, struct verdict verdict)
{
    struct incident incident = {.kind = INCIDENT_HANG, .node = NO_NODE, .time_ns = verdict.time_ns};
    if (verdict.outcome == OUTCOME_HUNG) explain_hang(incidents, &incident);
    incident.kind = INCIDENT_DESERTED;
    if (verdict.outcome == OUTCOME_ABORTED && !incidents->is_final)
        blame_absentees(incidents, &incident);
    free_incident(&incident);
    incidents->is_final = true;
    if (incidents->barrier_timeouts.count + incidents->heartbeat_timeouts.count == 0 &&
        incidents->chief.kind != INCIDENT_WARNING)
        incidents->first_missing = copy_nodes(&incidents->chief.missing, UINT32_MAX);
}
