#include "sim/observe/ps/cost_ledger.h"
#include "sim/observe/ps/troubles.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <string.h>

/* Of the first `count` nodes. */
static uint32_t last_to_start(const struct description *description, uint32_t count)
{
    uint32_t last = 0;
    for (uint32_t node = 1; node < count && description->starts_ns; node++)
        if (description->starts_ns[node] > description->starts_ns[last]) last = node;
    return last;
}

struct cost_ledger cost_ledger_make(const struct job *job, const struct activities *activities,
                                    const struct distribution *latency)
{
    const size_t faults = activities->description->fault_count;
    const int64_t round_trip_ns = 2 * distribution_mean(latency, 0) + 2;
    const bool is_known =
        latency->kind == DISTRIBUTION_CONSTANT && !activities->description->is_real_time;
    const int trips = job->replicas > 0 ? 2 : 1; /* An answer may need a standby's. */
    const struct description *description = activities->description;
    const uint32_t last_server = last_to_start(description, job->cluster.servers);
    const uint32_t last = last_to_start(description, job->cluster.servers + job->cluster.trainers);
    return (struct cost_ledger){
        .job = job,
        .last_to_start = last,
        .last_start_ns = description_start_ns(description, last),
        .servers_start_ns =
            job->cluster.servers > 0 ? description_start_ns(description, last_server) : 0,
        .activities = activities,
        .round_trip_ns = round_trip_ns,
        .settling_ns = time_from_double((double)round_trip_ns * (is_known ? 1 : 10) * trips),
        .spent_ns = NEW_ARRAY(double, ACCOUNTS + faults),
        .faults = NEW_ARRAY(struct fault_cost, faults),
        .steps_computed = NEW_ARRAY(uint32_t, job->cluster.trainers),
        .last_at_work = job->cluster.servers,
        .occupations = NEW_ARRAY(uint8_t, cluster_size(&job->cluster)),
        .counts[OCCUPATION_NONE] = cluster_size(&job->cluster)};
}

void cost_ledger_free(struct cost_ledger *ledger)
{
    for (size_t i = 0; i < ledger->activities->description->fault_count; i++)
        free(ledger->faults[i].nodes.items);
    free(ledger->spent_ns);
    free(ledger->steps_computed);
    free(ledger->faults);
    free(ledger->occupations);
    free(ledger->troubles.items);
    free(ledger->expiries.items);
    id_map_free(&ledger->trouble_numbers);
}

/* ---- Charging the time ---- */

static uint16_t servers_trouble(const struct cost_ledger *ledger)
{
    return ledger->counts[OCCUPATION_SERVER_TROUBLED] > 0 ? ledger->server_fault
                                                          : ledger->rollback_fault;
}

/* What a request to the servers is waiting for now. */
static size_t account_of_requests(const struct cost_ledger *ledger, bool links_are_busy)
{
    if (servers_trouble(ledger)) return fault_account(servers_trouble(ledger));
    if (ledger->now_ns < ledger->servers_start_ns) return ACCOUNT_LATE_START;
    /* Without a barrier, one server's save may hide behind another's updates. */
    const uint32_t hiding = job_has_barrier(ledger->job) ? 0 : ledger->counts[OCCUPATION_UPDATING];
    if (ledger->counts[OCCUPATION_SAVING] > hiding) return ACCOUNT_CHECKPOINTS;
    if (ledger->counts[OCCUPATION_UPDATING] > 0)
        return links_are_busy ? ACCOUNT_LINK_OR_SERVER : ACCOUNT_SERVER;
    return links_are_busy ? ACCOUNT_BANDWIDTH : ACCOUNT_LATENCY;
}

/* `ns` lies wholly on one side of `links_free_ns`, and of the end of settling. */
static void charge(struct cost_ledger *ledger, int64_t ns, bool has_settled)
{
    const uint32_t *counts = ledger->counts;
    const double span_ns = (double)ns;
    const bool links_are_busy = ledger->now_ns < ledger->links_free_ns;
    size_t requests = account_of_requests(ledger, links_are_busy);
    /* No round trip takes so long, so the answers are kept back for one who is in trouble. */
    if (requests == ACCOUNT_LATENCY && has_settled && counts[OCCUPATION_TROUBLED] > 0)
        requests = fault_account(ledger->trainer_fault);
    const size_t heters = counts[OCCUPATION_HETER_BUSY] > 0 ? ACCOUNT_HETER
                          : links_are_busy                  ? ACCOUNT_BANDWIDTH
                                                            : ACCOUNT_LATENCY;
    size_t others = requests;
    if (counts[OCCUPATION_COMPUTING] > 0) {
        others = ACCOUNT_UNEVEN;
        if (ledger->slowed == counts[OCCUPATION_COMPUTING])
            ledger->slowed_round.waits_ns += span_ns * counts[OCCUPATION_AWAITING];
    } else if (counts[OCCUPATION_AT_HETER] > 0) {
        others = heters;
    } else if (counts[OCCUPATION_SLEEPING] > 0) {
        others = ACCOUNT_FLUSH;
    } else if (requests == ACCOUNT_LATENCY && has_settled && counts[OCCUPATION_REQUESTING] == 0) {
        /* Nothing is under way, so they wait for somebody who is not there. */
        others = ledger->now_ns < ledger->last_start_ns ? ACCOUNT_LATE_START : ACCOUNT_OTHER_WAITS;
    }
    ledger->spent_ns[ACCOUNT_COMPUTE] += span_ns * counts[OCCUPATION_COMPUTING];
    ledger->spent_ns[requests] += span_ns * counts[OCCUPATION_REQUESTING];
    ledger->spent_ns[heters] += span_ns * counts[OCCUPATION_AT_HETER];
    ledger->spent_ns[ACCOUNT_FLUSH] += span_ns * counts[OCCUPATION_SLEEPING];
    ledger->spent_ns[others] += span_ns * counts[OCCUPATION_AWAITING];
    ledger->spent_ns[ACCOUNT_FINISHED] += span_ns * counts[OCCUPATION_FINISHED];
    if (others >= ACCOUNTS) ledger->stalled_ns += ns;
    ledger->now_ns += ns;
}

static void charge_until(struct cost_ledger *ledger, int64_t until_ns)
{
    const int64_t under_way_ns = MAX(ledger->links_free_ns, ledger->ring_ends_ns);
    const int64_t settles_ns = time_add(MAX(ledger->moved_ns, under_way_ns), ledger->settling_ns);
    while (ledger->now_ns < until_ns) {
        const bool has_settled = ledger->now_ns >= settles_ns;
        int64_t end_ns = has_settled ? until_ns : MIN(until_ns, settles_ns);
        if (ledger->now_ns < ledger->links_free_ns) end_ns = MIN(end_ns, ledger->links_free_ns);
        charge(ledger, end_ns - ledger->now_ns, has_settled);
    }
}

/* ---- Following the nodes ---- */

void cost_ledger_advance(struct cost_ledger *ledger, int64_t now_ns)
{
    for (int64_t next_ns; (next_ns = troubles_next_expiry_ns(ledger)) < now_ns;) {
        charge_until(ledger, next_ns);
        ledger->moved_ns = ledger->now_ns;
        troubles_expire_next(ledger);
    }
    charge_until(ledger, now_ns);
}

static void save(struct cost_ledger *ledger, uint32_t number)
{
    ledger->checkpoints[1] = ledger->checkpoints[0];
    ledger->checkpoints[0].number = number;
    for (size_t a = 0; a < ACCOUNTS; a++)
        ledger->checkpoints[0].kept_ns[a] = ledger->spent_ns[a] - ledger->undone_ns[a];
}

static void roll_back(struct cost_ledger *ledger, uint32_t number)
{
    for (int i = 0; i < 2 && ledger->checkpoints[0].number > number; i++) {
        ledger->checkpoints[0] = ledger->checkpoints[1];
        memset(&ledger->checkpoints[1], 0, sizeof ledger->checkpoints[1]);
    }
    for (size_t a = 0; a < ACCOUNTS && ledger->rollback_fault; a++) {
        const double undone_ns =
            ledger->spent_ns[a] - ledger->undone_ns[a] - ledger->checkpoints[0].kept_ns[a];
        ledger->undone_ns[a] += undone_ns;
        ledger->faults[ledger->rollback_fault - 1].undone_ns += undone_ns;
    }
    ledger->rollback_fault = 0;
    for (size_t i = 0; i < ledger->troubles.count; i++)
        ledger->troubles.items[i].is_evicted = false;
}

OUT_OF_LINE static void observe_rare(struct cost_ledger *ledger,
                                     const struct observation *observation)
{
    if (observation_is(observation, TROUBLE_KINDS))
        troubles_observe(ledger, observation);
    else if (observation->kind == OBS_RECOVERED)
        roll_back(ledger, observation->step);
    else if (cluster_shard(cluster_of(ledger), observation->node) == COORDINATOR)
        save(ledger, observation->step);
}

void cost_ledger_observe(struct cost_ledger *ledger, const struct observation *observation)
{
    if (observation->kind == OBS_COMPUTED || observation->kind == OBS_CANCELLED) {
        ledger->computed_ns += (double)observation->duration_ns;
        step_spread_add(&ledger->spread, observation->step, observation->duration_ns);
        ledger->steps_computed[observation->node - cluster_of(ledger)->servers]++;
        return;
    }
    if (observation->time_ns > ledger->now_ns) cost_ledger_advance(ledger, observation->time_ns);
    if (observation_is(observation, TROUBLE_KINDS | OBS_BIT(OBS_SAVED) | OBS_BIT(OBS_RECOVERED))) {
        observe_rare(ledger, observation);
        return;
    }
    if (observation->kind == OBS_CARRIED) {
        const int64_t *free_ns =
            activities_history(ledger->activities, observation->link)->link_free_ns;
        ledger->links_free_ns = MAX(ledger->links_free_ns, free_ns[observation->is_incoming]);
        return;
    }
    const uint32_t node = observation->kind == OBS_PARKED ? observation->peer : observation->node;
    const struct activity *activity = &ledger->activities->nodes[node];
    ledger->round_trips += observation->kind == OBS_WAITING &&
                           activity->since_ns == ledger->now_ns && !observation->is_continued &&
                           activity->request != MESSAGE_COMMAND;
    ledger->moved_ns = ledger->now_ns;
    if (observation->kind == OBS_BLOCKED)
        ledger->ring_ends_ns = MAX(ledger->ring_ends_ns, observation->until_ns);
    if (observation->kind == OBS_FINISHED && role_of(ledger, node) == ROLE_TRAINER)
        ledger->last_at_work = node;
    const bool is_touched =
        observation->fault > 0 ||
        (ledger->troubles.count > 0 &&
         (cost_ledger_trouble(ledger, node) ||
          (activity->request == MESSAGE_HETER && cost_ledger_trouble(ledger, activity->peer))));
    if (is_touched)
        troubles_reconsider(ledger, node);
    else
        occupy(ledger, node, usual_occupation(ledger, node));
}

void cost_ledger_close(struct cost_ledger *ledger, int64_t end_ns)
{
    cost_ledger_advance(ledger, end_ns);
    troubles_close(ledger);
    /* Steps that the end has cut short have kept others waiting too. */
    for (uint32_t t = 0; t < cluster_of(ledger)->trainers; t++) {
        const uint32_t node = cluster_of(ledger)->servers + t;
        const struct activity *activity = &ledger->activities->nodes[node];
        if (activity->doing == DOING_WORK && activity->work == DURATION_COMPUTE)
            step_spread_add(&ledger->spread, activity->step,
                            end_ns - activities_waiting_since(ledger->activities, node));
    }
}
