#include "sim/observe/collective/collective_checks.h"

#include "sim/observe/collective/rank_names.h"
#include "src/base/duration.h"

#include <math.h>

static struct collective_checks *from_base(const struct checks *checks)
{
    return OWNER(checks, struct collective_checks, base);
}

/* The first of the blamed that has ended as if all were well, or NO_NODE. */
static uint32_t early_leaver(const struct collective_checks *self, const struct blame *blame)
{
    FOR_EACH_NODE (node, &blame->nodes)
        if (self->waits.stands[node].finding.state == STATE_FINISHED) return node;
    return NO_NODE;
}

static void add_violation(struct collective_checks *self, int64_t time_ns)
{
    const struct blame *blame = &self->blame;
    struct violations *violations = &self->observer->violations;
    const struct cluster *cluster = &self->observer->description->cluster;
    if (blame->doubt != DOUBT_NONE || (self->disturbed_ns < time_ns && !blame->kind)) return;
    char *names = rank_names(&blame->nodes, cluster);
    if (blame->kind == INCIDENT_MISMATCH)
        violations_add(violations, "mismatch", time_ns, "%s did not make the same call%s", names,
                       blame->nodes.count < self->ledger.nodes ? " as the rest" : "");
    else if (blame->kind == INCIDENT_DEADLOCK)
        violations_add(violations, "deadlock", time_ns, "%s wait for each other", names);
    else if (blame->kind == INCIDENT_DRIFT)
        violations_add(violations, "drift", time_ns, "the replicas differ on %s", names);
    else if (early_leaver(self, blame) != NO_NODE)
        violations_add(violations, "early_exit", time_ns, "%s ended while others waited for it",
                       node_label(cluster, early_leaver(self, blame)).text);
    free(names);
}

/* Where the chain starts: at those of the missing whose waits lead to the blamed. */
static struct node_set chain_starts(const struct collective_checks *self,
                                    const struct node_set *missing)
{
    struct node_set starts = {0};
    struct wait_search search = wait_search_run(&self->waits.graph, missing);
    FOR_EACH_NODE (node, missing)
        if (node_set_has(&self->blame.nodes, wait_search_root(&search, node)))
            node_set_append(&starts, node);
    wait_search_free(&search);
    if (self->blame.doubt != DOUBT_NONE) node_set_free(&starts);
    if (starts.count > 0 || self->blame.doubt != DOUBT_NONE) return starts;
    return node_set_copy(&self->blame.nodes, UINT32_MAX);
}

static void keep_scenes(struct collective_checks *self)
{
    self->scenes = memory_resize(self->scenes, self->ledger.nodes, sizeof *self->scenes);
    for (uint32_t node = 0; node < self->ledger.nodes; node++) {
        const struct rank_account *rank = &self->ledger.ranks[node];
        self->scenes[node] = (struct rank_scene){self->waits.stands[node], rank->last_completed,
                                                 rank->place, rank->standing};
    }
}

/* Takes over `blame`. The waits are as it left them. */
static void report(struct collective_checks *self, struct incident incident, struct blame blame)
{
    struct incidents *incidents = &self->observer->incidents;
    node_set_free(&self->blame.nodes);
    self->blame = blame;
    self->witness = incident.node;
    keep_scenes(self);
    const struct rank_stand *witness =
        incident.node != NO_NODE ? &self->waits.stands[incident.node] : NULL;
    if (witness) incident.step = witness->finding.step;
    if (witness && witness->call.known) incident.opened_ns = witness->call.entered_ns;
    if (witness && witness->finding.meeting > 0 && !blame.kind)
        self->waits.graph.list_absent(&self->waits.graph, witness->finding.meeting,
                                      &incident.missing);
    else if (blame.doubt == DOUBT_NONE)
        incident.missing = node_set_copy(&blame.nodes, UINT32_MAX);
    if (blame.kind) incident.kind = blame.kind;

    struct node_set starts = chain_starts(self, &incident.missing);
    incidents->is_final = false;
    incidents_consider(incidents, &incident, &starts, &self->waits.graph, true);
    add_violation(self, incident.time_ns);
    node_set_free(&starts);
    incident_free(&incident);
}

static int64_t last_arrival_ns(const struct attendance *attendance)
{
    return attendance->entries.items[attendance->entries.count - 1].time_ns;
}

static bool judge_attendance(struct collective_checks *self, const struct attendance *attendance,
                             int64_t now_ns)
{
    if (last_arrival_ns(attendance) > self->out_of_step_ns &&
        !attendance_disagreed_by(attendance, self->out_of_step_ns))
        return false;
    struct node_set dissenters = attendance_dissenters(attendance);
    if (dissenters.count == 0) return false;
    const struct incident incident = {.node = node_set_next(&dissenters, 0), .time_ns = now_ns};
    report(self, incident, blame_dissenters(&self->waits, attendance, dissenters, now_ns));
    return true;
}

static void gather(struct collective_checks *self, const struct observation *observation)
{
    struct attendance *full = attendances_add(&self->attendances, &self->ledger, observation);
    if (!full) return;
    if (!judge_attendance(self, full, observation->time_ns)) lateness_add(&self->lateness, full);
    attendances_release(&self->attendances, full);
}

/* Of those that some never came to, the earliest in which the rest disagree. */
static bool judge_unfilled(struct collective_checks *self, int64_t now_ns)
{
    const struct attendance *earliest = NULL;
    for (size_t i = 0; i < self->attendances.slots.count; i++) {
        const struct attendance *attendance = &self->attendances.slots.items[i];
        if (attendance->entries.count == 0) continue;
        struct node_set dissenters = attendance_dissenters(attendance);
        if (dissenters.count > 0 &&
            (!earliest || last_arrival_ns(attendance) < last_arrival_ns(earliest)))
            earliest = attendance;
        node_set_free(&dissenters);
    }
    return earliest && judge_attendance(self, earliest, now_ns);
}

/* The ranks that have waited since `since_ns` or longer. `*first` has waited longest. */
static struct node_set list_waiters(const struct collective_checks *self, int64_t since_ns,
                                    uint32_t *first)
{
    struct node_set waiters = {0};
    int64_t first_ns = NEVER;
    *first = NO_NODE;
    for (uint32_t node = 0; node < self->ledger.nodes; node++) {
        const struct rank_account *rank = &self->ledger.ranks[node];
        const struct activity *activity = &self->observer->activities.nodes[node];
        int64_t began_ns = NEVER;
        for (size_t i = 0; i < rank->open.count; i++) {
            const struct rank_call *call = &rank->open.items[i];
            if (call->has_failed || (call->is_awaited && !activity_is_down(activity)))
                began_ns = MIN(began_ns, call->has_failed ? MIN(call->entered_ns, since_ns)
                                                          : call->entered_ns);
        }
        if (began_ns == NEVER || began_ns > since_ns) continue;
        node_set_append(&waiters, node);
        if (began_ns < first_ns) first_ns = began_ns, *first = node;
    }
    return waiters;
}

static void judge_failure(struct collective_checks *self, const struct observation *failed)
{
    const int64_t now_ns = failed->time_ns;
    if (judge_unfilled(self, now_ns)) return;
    const struct incident incident = {
        .kind = failed->failure == FAILURE_TIMEOUT ? INCIDENT_TIMEOUT : INCIDENT_PEER_LOST,
        .node = failed->node,
        .time_ns = now_ns};
    if (failed->failure == FAILURE_MISMATCH) {
        report(self, incident, blame_unseen_mismatch(&self->waits, now_ns));
        return;
    }
    /* While a job runs, a short wait elsewhere is no part of the trouble. */
    int64_t since_ns = now_ns;
    if (self->settings.history == HISTORY_LIVE)
        since_ns -= (now_ns - self->observer->activities.nodes[failed->node].since_ns) / 2;
    uint32_t first = NO_NODE;
    struct node_set waiters = list_waiters(self, since_ns, &first);
    struct blame blame = blame_waits(&self->waits, &waiters, (struct wait_rules){now_ns});
    node_set_free(&waiters);

    /* A lost connection tells of a death, and not of who else happened to be late. */
    struct node_set dead = {0};
    FOR_EACH_NODE (node, &blame.nodes) {
        const enum node_state state = self->waits.stands[node].finding.state;
        if (state == STATE_CRASHED || state == STATE_FINISHED) node_set_append(&dead, node);
    }
    if (failed->failure == FAILURE_PEER_LOST && dead.count > 0) {
        node_set_free(&blame.nodes);
        blame.nodes = node_set_copy(&dead, UINT32_MAX);
    }
    node_set_free(&dead);
    report(self, incident, blame);
}

static void judge_standstill(struct collective_checks *self, int64_t now_ns)
{
    if (self->ledger.waiting_count == 0 || self->disturbed_ns != NEVER ||
        self->ledger.waiting_count + self->finished_count < self->ledger.nodes)
        return;
    struct incident incident = {.kind = INCIDENT_HANG, .time_ns = now_ns};
    struct node_set waiters = list_waiters(self, now_ns, &incident.node);
    struct blame blame =
        blame_waits(&self->waits, &waiters, (struct wait_rules){now_ns, .is_running = true});
    /* One whose call is about to end has yet to reach the call in which it will hang. */
    bool are_all_held = true;
    FOR_EACH_NODE (node, &waiters) are_all_held &= self->waits.stands[node].finding.meeting > 0;
    node_set_free(&waiters);
    const bool is_final = blame.kind || (are_all_held && early_leaver(self, &blame) != NO_NODE);
    if (is_final && !judge_unfilled(self, now_ns))
        report(self, incident, blame);
    else
        node_set_free(&blame.nodes);
}

static void observe(struct checks *checks, const struct observation *observation)
{
    struct collective_checks *self = from_base(checks);
    struct checks *snapshots = self->settings.snapshots;
    if (snapshots && observation_is(observation, snapshots->kinds))
        snapshots->observe(snapshots, observation);
    else if (observation->kind == OBS_SNAPSHOT)
        observation_release(observation);
    if (observation_is(observation, CALL_LEDGER_KINDS))
        call_ledger_observe(&self->ledger, observation);
    if (self->scenes || self->observer->is_closed) return;

    const enum observation_kind kind = observation->kind;
    const bool has_raised = kind == OBS_STANDING && observation->standing == STANDING_RAISED;
    if (has_raised || (kind == OBS_STARTED && self->disturbed_ns != NEVER))
        self->out_of_step_ns = MIN(self->out_of_step_ns, observation->time_ns);
    if (has_raised || kind == OBS_CRASHED)
        self->disturbed_ns = MIN(self->disturbed_ns, observation->time_ns);
    self->finished_count += kind == OBS_FINISHED;
    if (kind == OBS_ENTERED || kind == OBS_REPLICA) gather(self, observation);
    if (kind == OBS_FAILED) judge_failure(self, observation);
    if ((kind == OBS_AWAITING || kind == OBS_FINISHED) && self->settings.aborts_on_violation)
        judge_standstill(self, observation->time_ns);
}

/* With nobody waiting, the ranks that are stuck, and those that went down first. */
static struct blame blame_unwell(struct collective_checks *self, int64_t now_ns)
{
    collective_waits_survey(&self->waits, (struct wait_rules){now_ns});
    struct blame blame = {0};
    for (uint32_t node = 0; node < self->ledger.nodes; node++) {
        const struct finding *finding = &self->waits.stands[node].finding;
        const bool died_first = finding->state == STATE_CRASHED &&
                                (finding->since_ns <= self->disturbed_ns || finding->fault > 0);
        if (died_first || finding->state == STATE_STUCK || finding->state == STATE_PAUSED ||
            finding->state == STATE_NOT_STARTED)
            node_set_append(&blame.nodes, node);
    }
    if (blame.nodes.count == 0) blame.doubt = DOUBT_UNRECORDED;
    return blame;
}

static void judge_end(struct collective_checks *self, struct verdict verdict)
{
    const bool has_failed = verdict.outcome == OUTCOME_HUNG || verdict.outcome == OUTCOME_ABORTED;
    if (judge_unfilled(self, verdict.time_ns) || !has_failed) return;
    struct incident incident = {.kind = INCIDENT_HANG, .time_ns = verdict.time_ns};
    struct node_set waiters = list_waiters(self, verdict.time_ns, &incident.node);
    /* A job that was cut short by a death leaves waits that would have ended well. */
    const bool is_cut_short = verdict.outcome == OUTCOME_ABORTED && self->disturbed_ns != NEVER;
    if (waiters.count > 0 && !is_cut_short) {
        report(self, incident,
               blame_waits(&self->waits, &waiters, (struct wait_rules){verdict.time_ns}));
    } else {
        incident.node = NO_NODE;
        if (verdict.outcome == OUTCOME_ABORTED) incident.kind = INCIDENT_DESERTED;
        report(self, incident, blame_unwell(self, verdict.time_ns));
    }
    node_set_free(&waiters);
}

static void close_accounts(struct checks *checks, struct verdict verdict)
{
    struct collective_checks *self = from_base(checks);
    struct checks *snapshots = self->settings.snapshots;
    if (snapshots && snapshots->close) snapshots->close(snapshots, verdict);
    if (!self->scenes) judge_end(self, verdict);
    if (self->settings.aborts_on_violation && self->observer->violations.count > 0)
        self->observer->verdict.outcome = OUTCOME_ABORTED;
}

static uint64_t finish(struct checks *checks)
{
    const struct observer *observer = from_base(checks)->observer;
    struct checks *snapshots = from_base(checks)->settings.snapshots;
    if (snapshots) return snapshots->finish(snapshots);
    /* A finished record ends with a snapshot, even one of no parameters. */
    const struct snapshot last = {observer->statistics.updates, 0, observer->verdict.time_ns, NAN};
    TELL_LISTENERS(observer->listeners, snapshot, &last);
    return 0;
}

static void add_figures(const struct checks *checks, uint32_t node, struct node_figures *figures)
{
    figures->kept_waiting_ns = from_base(checks)->lateness.ranks[node].total_ns;
}

static void destroy(struct checks *checks)
{
    struct collective_checks *self = from_base(checks);
    node_set_free(&self->blame.nodes);
    free(self->scenes);
    collective_waits_free(&self->waits);
    lateness_free(&self->lateness);
    attendances_free(&self->attendances);
    call_ledger_free(&self->ledger);
    free(self);
}

struct collective_checks *collective_checks_create(struct observer *observer,
                                                   struct collective_settings settings)
{
    struct collective_checks *self = NEW(struct collective_checks);
    *self = (struct collective_checks){
        .base = {.kinds = CALL_LEDGER_KINDS | OBS_BIT(OBS_REPLICA) | OBS_BIT(OBS_CRASHED) |
                          OBS_BIT(OBS_STARTED) | OBS_BIT(OBS_FINISHED) | OBS_BIT(OBS_SNAPSHOT) |
                          (settings.snapshots ? settings.snapshots->kinds : 0),
                 .observe = observe,
                 .close = close_accounts,
                 .finish = finish,
                 .add_figures = add_figures,
                 .destroy = destroy},
        .observer = observer,
        .settings = settings,
        .ledger = call_ledger_make(&observer->activities),
        .disturbed_ns = NEVER,
        .out_of_step_ns = NEVER,
        .witness = NO_NODE};
    self->lateness = lateness_make(self->ledger.nodes);
    self->waits = collective_waits_make(&self->ledger, settings.history);
    self->waits.spares_unrecorded = settings.spares_unrecorded;
    observer->checks = &self->base;
    return self;
}
