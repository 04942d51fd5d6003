#include "sim/observe/ps/costs.h"

#include "sim/observe/ps/stragglers.h"

/* Loads this close are the same. */
static const double ALIKE = 0.98;

/* The node that was busiest with something, and for what share of the run. */
struct load {
    uint32_t node;
    double share;
    uint32_t alike;
};

struct loads {
    struct load link, server, heter, trainer;
    struct stragglers stragglers;
};

static void propose(struct load *load, uint32_t node, double share)
{
    load->alike = ALIKE * share > load->share ? 0 : load->alike + (share >= ALIKE * load->share);
    if (share > load->share) *load = (struct load){node, share, load->alike};
}

static double carrying_ns(const struct cost_ledger *ledger, uint32_t link)
{
    const int64_t *busy_ns = activities_history(ledger->activities, link)->link_busy_ns;
    /* With a barrier, a link's two directions take turns. */
    return (double)(job_has_barrier(ledger->job) ? busy_ns[0] + busy_ns[1]
                                                 : MAX(busy_ns[0], busy_ns[1]));
}

static struct loads survey_loads(const struct cost_ledger *ledger, double run_ns)
{
    const struct cluster *cluster = &ledger->job->cluster;
    struct loads loads = {{NO_NODE}, {NO_NODE}, {NO_NODE}, {NO_NODE}, stragglers_find(ledger)};
    for (uint32_t node = 0; node < cluster_size(cluster); node++) {
        const struct activity *activity = &ledger->activities->nodes[node];
        const double busy_ns = (double)activity->spent_ns[CATEGORY_COMPUTING];
        const enum role role = cluster_role(cluster, node);
        propose(&loads.link, node, carrying_ns(ledger, node) / run_ns);
        propose(role == ROLE_SERVER || role == ROLE_STANDBY ? &loads.server
                : role == ROLE_HETER                        ? &loads.heter
                                                            : &loads.trainer,
                node, busy_ns / run_ns);
    }
    const struct racks *racks = &ledger->activities->description->racks;
    for (uint32_t rack = 0; racks->uplinks && rack < racks->count; rack++)
        propose(&loads.link, uplink_id(rack), carrying_ns(ledger, uplink_id(rack)) / run_ns);

    return loads;
}

/* Beside those of their own requests, trainers wait for a ring's hops, and for replicas. */
static double all_round_trips(const struct cost_ledger *ledger)
{
    const struct job *job = ledger->job;
    double steps = 0;
    for (uint32_t t = 0; t < job->cluster.trainers; t++) steps += ledger->steps_computed[t];
    double per_step = 0;
    if (job_has_ring(job)) per_step = (job->cluster.trainers - 1.0) * MAX(1, job->ring_rounds);
    if (job->replicas > 0)
        per_step = job_has_barrier(job)
                       ? 2
                       : 1.0 / (job->mode->steps_per_push ? job->mode->steps_per_push(job) : 1);
    return (double)ledger->round_trips + steps * per_step;
}

/* A round trip takes its time even while a link or a server is busy with somebody else. */
static void settle_requests(const struct cost_ledger *ledger, const struct loads *loads,
                            struct cost *accounts)
{
    const bool is_link = loads->link.share > loads->server.share;
    accounts[is_link ? ACCOUNT_BANDWIDTH : ACCOUNT_SERVER].gain +=
        accounts[ACCOUNT_LINK_OR_SERVER].gain;
    accounts[is_link ? ACCOUNT_BANDWIDTH : ACCOUNT_SERVER].lost_ns +=
        accounts[ACCOUNT_LINK_OR_SERVER].lost_ns;
    accounts[ACCOUNT_LINK_OR_SERVER] = (struct cost){.node = NO_NODE};

    static const enum account busy[] = {ACCOUNT_BANDWIDTH, ACCOUNT_SERVER, ACCOUNT_HETER,
                                        ACCOUNT_CHECKPOINTS};
    /* Behind a barrier, no request is under way during a save. */
    const size_t count = COUNT_OF(busy) - job_has_barrier(ledger->job);
    double busy_ns = 0;
    for (size_t i = 0; i < count; i++) busy_ns += accounts[busy[i]].gain;
    const double hidden_ns =
        all_round_trips(ledger) * (double)ledger->round_trip_ns - accounts[ACCOUNT_LATENCY].gain;
    const double share = busy_ns > 0 && hidden_ns > 0 ? MIN(1, hidden_ns / busy_ns) : 0;
    for (size_t i = 0; i < count; i++) {
        struct cost *cost = &accounts[busy[i]];
        accounts[ACCOUNT_LATENCY].gain += share * cost->gain;
        accounts[ACCOUNT_LATENCY].lost_ns += share * cost->lost_ns;
        cost->gain *= 1 - share;
        cost->lost_ns *= 1 - share;
    }
}

/* Trainers that wait for nobody end when the last does. What made it later than the rest is charged
 * with the time that they stood finished. */
static void settle_tail(const struct cost_ledger *ledger, const struct loads *loads, double run_ns,
                        struct cost *accounts)
{
    const uint32_t node = ledger->last_at_work;
    const struct activity *last = &ledger->activities->nodes[node];
    const struct trouble *trouble = cost_ledger_trouble(ledger, node);
    const uint32_t trainers = ledger->job->cluster.trainers;
    const struct cost tail = accounts[ACCOUNT_FINISHED];
    double left_ns = MIN(run_ns, tail.gain / MAX(1, trainers - 1)); /* By how much it was later. */
    if (left_ns <= 0) return;
    const double lag_ns = left_ns;
    const double usual_ns = loads->stragglers.usual_ns;
    const uint32_t steps = cost_ledger_steps(ledger, node);
    const double slower_ns = (double)last->spent_ns[CATEGORY_COMPUTING] - usual_ns * steps;
    const int64_t *carried_ns = activities_history(ledger->activities, node)->link_busy_ns;
    /* A crash takes the steps since its last exchange, and it makes them again. */
    const bool has_crashed = activities_history(ledger->activities, node)->crashed_by > 0;
    const double redone_ns =
        has_crashed && steps > last->step ? usual_ns * (steps - last->step) : 0;
    const struct {
        size_t account;
        double ns;
    } reasons[] = {
        {trouble && trouble->main_fault ? fault_account(trouble->main_fault) : ACCOUNT_FINISHED,
         trouble ? (double)trouble->lost_ns + redone_ns : 0},
        {ACCOUNT_LATE_START, (double)description_start_ns(ledger->activities->description, node)},
        {ACCOUNT_UNEVEN, slower_ns},
        {ACCOUNT_BANDWIDTH, (double)(carried_ns[0] + carried_ns[1])},
        {ACCOUNT_HETER, loads->heter.share * run_ns},
    };
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        const double ns = MAX(0, MIN(left_ns, reasons[i].ns));
        left_ns -= ns;
        accounts[reasons[i].account].gain += tail.gain * ns / lag_ns;
        accounts[reasons[i].account].lost_ns += tail.lost_ns * ns / lag_ns;
    }
    accounts[ACCOUNT_FINISHED].gain = 0;
    accounts[ACCOUNT_FINISHED].lost_ns = tail.lost_ns * left_ns / lag_ns;
}

/* Without one resource, the run is still as long as the busiest other needs. */
static void cap_gains(const struct loads *loads, struct cost *accounts)
{
    const struct {
        enum account account;
        double share;
    } floors[] = {{ACCOUNT_BANDWIDTH, loads->link.share},
                  {ACCOUNT_HETER, loads->heter.share},
                  {ACCOUNT_SERVER, loads->server.share - accounts[ACCOUNT_CHECKPOINTS].gain},
                  {ACCOUNT_UNEVEN, loads->trainer.share}};
    static const enum account resources[] = {ACCOUNT_UNEVEN,  ACCOUNT_SERVER,
                                             ACCOUNT_HETER,   ACCOUNT_BANDWIDTH,
                                             ACCOUNT_LATENCY, ACCOUNT_CHECKPOINTS};
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        for (size_t k = 0; k < COUNT_OF(floors); k++)
            if (floors[k].account != resources[i])
                accounts[resources[i]].gain =
                    MAX(0, MIN(accounts[resources[i]].gain, 1 - floors[k].share));
}

/* Trainers that a fault holds back cost nothing while the rest keep a link or a server busy. */
static void cap_trainers_faults(const struct cost_ledger *ledger, const struct loads *loads,
                                struct cost *accounts)
{
    const struct description *description = ledger->activities->description;
    const double busiest = MAX(loads->link.share, MAX(loads->server.share, loads->heter.share));
    for (uint16_t fault = 1; fault <= description->fault_count; fault++) {
        struct cost *cost = &accounts[fault_account(fault)];
        if (cost->node != NO_NODE &&
            cluster_role(&description->cluster, cost->node) == ROLE_TRAINER &&
            !fault_acts_on_messages(description_fault(description, fault)))
            cost->gain = MAX(0, MIN(cost->gain, 1 - busiest));
    }
}

/* What a slow fault adds to work, and to waits for it, was charged to those too. */
static void settle_slowing(const struct cost_ledger *ledger, uint16_t fault, struct cost *accounts)
{
    const struct fault_cost *cost = &ledger->faults[fault - 1];
    if (cost->slowing_ns == 0) return;
    const enum role role = cluster_role(&ledger->job->cluster, cost->worst.node);
    const enum account first = role == ROLE_TRAINER ? ACCOUNT_UNEVEN
                               : role == ROLE_HETER ? ACCOUNT_HETER
                                                    : ACCOUNT_SERVER;
    const double taken_ns = MIN(cost->slowing_ns, accounts[first].lost_ns);
    accounts[first].lost_ns -= taken_ns;
    const enum account second = first == ACCOUNT_SERVER ? ACCOUNT_CHECKPOINTS : ACCOUNT_COMPUTE;
    accounts[second].lost_ns = MAX(0, accounts[second].lost_ns - (cost->slowing_ns - taken_ns));
}

/* A trainer that a fault has made leave stands finished, or in a ring waits for the others. Returns
 * how much of that time is off the critical path. */
static double settle_leavers(const struct cost_ledger *ledger, int64_t end_ns,
                             struct cost *accounts)
{
    const struct job *job = ledger->job;
    const struct activities *activities = ledger->activities;
    double off_path_ns = 0;
    for (uint32_t t = 0; t < job->cluster.trainers && activities->history.count > 0; t++) {
        const uint32_t node = job->cluster.servers + t;
        const struct history *past = activities_history(activities, node);
        if (past->left_by == 0) continue;
        const bool stays = job_has_ring(job) && !job_awaits_finished(job);
        struct cost *idle = &accounts[stays ? ACCOUNT_UNEVEN : ACCOUNT_FINISHED];
        struct cost *fault = &accounts[fault_account(past->left_by)];
        const double ns = MAX(0, MIN((double)(end_ns - past->left_ns), idle->lost_ns));
        idle->lost_ns -= ns;
        idle->gain -= ns;
        fault->lost_ns += ns;
        if (job->total_steps > 0)
            fault->gain += ns;
        else
            off_path_ns += ns;
    }
    return off_path_ns;
}

static bool can_delay_a_start(size_t account)
{
    return account >= ACCOUNTS || account == ACCOUNT_BANDWIDTH || account == ACCOUNT_LATENCY ||
           account == ACCOUNT_SERVER || account == ACCOUNT_LATE_START ||
           account == ACCOUNT_OTHER_WAITS;
}

/* A trainer that something has held up begins late, and the others wait while it computes. What the
 * step times cannot explain of those waits goes to whatever holds trainers up. */
static void settle_late_starts(const struct cost_ledger *ledger, struct cost *accounts)
{
    const struct job *job = ledger->job;
    const bool are_steps_comparable = job_waits_for_trainers(job) && job->cluster.heters == 0 &&
                                      !job_has_quorum(job) &&
                                      (!job_has_bound(job) || job->staleness < SPREAD_STEPS - 1);
    const double excess_ns = accounts[ACCOUNT_UNEVEN].lost_ns - step_spread_ns(&ledger->spread);
    if (!are_steps_comparable || excess_ns <= 0) return;
    const size_t count = ACCOUNTS + ledger->activities->description->fault_count;
    double delays_ns = 0;
    for (size_t a = 0; a < count; a++) delays_ns += can_delay_a_start(a) ? accounts[a].gain : 0;
    if (delays_ns <= 0) return;
    accounts[ACCOUNT_UNEVEN].lost_ns -= excess_ns;
    accounts[ACCOUNT_UNEVEN].gain -= excess_ns;
    for (size_t a = 0; a < count; a++) {
        const double ns = can_delay_a_start(a) ? excess_ns * accounts[a].gain / delays_ns : 0;
        accounts[a].lost_ns += ns;
        accounts[a].gain += ns;
    }
}

/* All sleep as long in Paddle's flush. Who waits for a sleeper does so for its longer step. */
static void settle_flush(const struct cost_ledger *ledger, struct cost *accounts)
{
    const double unseen_ns = step_spread_ns(&ledger->spread) - accounts[ACCOUNT_UNEVEN].lost_ns;
    const double ns = MAX(0, MIN(unseen_ns, accounts[ACCOUNT_FLUSH].lost_ns));
    accounts[ACCOUNT_FLUSH].lost_ns -= ns;
    accounts[ACCOUNT_FLUSH].gain -= ns;
    accounts[ACCOUNT_UNEVEN].lost_ns += ns;
    accounts[ACCOUNT_UNEVEN].gain += ns;
}

/* A trainer counts as computing while any of its threads is. The others wait for that one. */
static void settle_threads(const struct cost_ledger *ledger, struct cost *accounts)
{
    const uint32_t threads = job_threads(ledger->job);
    const double idle_ns = accounts[ACCOUNT_COMPUTE].lost_ns - ledger->computed_ns / threads;
    if (threads == 1 || idle_ns <= 0) return;
    accounts[ACCOUNT_COMPUTE].lost_ns -= idle_ns;
    accounts[ACCOUNT_COMPUTE].gain -= idle_ns;
    accounts[ACCOUNT_UNEVEN].lost_ns += idle_ns;
    accounts[ACCOUNT_UNEVEN].gain += idle_ns;
}

/* Their own longer steps are on the path too. */
static void settle_stragglers(const struct stragglers *stragglers, const struct job *job,
                              struct cost *accounts)
{
    struct cost *uneven = &accounts[ACCOUNT_UNEVEN];
    if (!stragglers->are_the_reason) return;
    /* Nobody waits for them where the steps are the job's, but the others have to do more. */
    const bool shifts_work = job->total_steps > 0 && !job_waits_for_trainers(job);
    const double excess_ns = shifts_work
                                 ? stragglers->excess_ns
                                 : MIN(stragglers->excess_ns, uneven->gain * stragglers->count);
    uneven->gain += excess_ns;
    accounts[ACCOUNT_COMPUTE].gain -= excess_ns;
    if (2 * excess_ns / stragglers->count * job->cluster.trainers <= uneven->gain) return;
    uneven->node = stragglers->slowest;
    uneven->alike = stragglers->count - 1;
}

static void name_busiest(struct cost *cost, struct load load)
{
    cost->node = load.node;
    cost->alike = load.alike;
}

struct costs costs_of(const struct cost_ledger *ledger, int64_t end_ns, double discarded_ns)
{
    const struct description *description = ledger->activities->description;
    const struct cluster *cluster = &description->cluster;
    const double run_ns = (double)MAX(1, end_ns);
    const struct loads loads = survey_loads(ledger, run_ns);
    struct costs costs = {.accounts = NEW_ARRAY(struct cost, ACCOUNTS + description->fault_count)};
    struct cost *accounts = costs.accounts;
    for (uint32_t t = 0; t < cluster->trainers; t++)
        costs.total_ns +=
            (double)MAX(0, end_ns - description_start_ns(description, cluster->servers + t));

    /* Gains are in the trainers' time until they are all known. */
    double on_path_ns = costs.total_ns;
    for (size_t a = 0; a < ACCOUNTS; a++)
        accounts[a] =
            (struct cost){ledger->spent_ns[a] - ledger->undone_ns[a], ledger->spent_ns[a], NO_NODE};
    for (uint16_t fault = 1; fault <= description->fault_count; fault++) {
        const struct fault_cost *cost = &ledger->faults[fault - 1];
        const double lost_ns = cost_ledger_fault_ns(ledger, fault);
        /* With `total_steps`, the others have to do the work of one that drops out. */
        const double off_path_ns = ledger->job->total_steps > 0 ? 0 : cost->dropped_out_ns;
        accounts[fault_account(fault)] = (struct cost){
            lost_ns, lost_ns - off_path_ns, cost->worst_ns > 0 ? cost->worst.node : NO_NODE};
        on_path_ns -= off_path_ns;
    }
    settle_requests(ledger, &loads, accounts);
    for (uint16_t fault = 1; fault <= description->fault_count; fault++)
        settle_slowing(ledger, fault, accounts);
    on_path_ns -= settle_leavers(ledger, end_ns, accounts);
    settle_late_starts(ledger, accounts);
    settle_flush(ledger, accounts);
    settle_threads(ledger, accounts);
    accounts[ACCOUNT_DISCARDED].lost_ns =
        MIN(accounts[ACCOUNT_COMPUTE].lost_ns, discarded_ns / job_threads(ledger->job));
    accounts[ACCOUNT_COMPUTE].lost_ns -= accounts[ACCOUNT_DISCARDED].lost_ns;
    const struct trouble *last = cost_ledger_trouble(ledger, ledger->last_at_work);
    if ((!job_has_barrier(ledger->job) && !job_has_ring(ledger->job)) ||
        (last && last->was_evicted))
        settle_tail(ledger, &loads, run_ns, accounts);

    settle_stragglers(&loads.stragglers, ledger->job, accounts);
    for (size_t a = 0; a < ACCOUNTS + description->fault_count; a++)
        accounts[a].gain = MIN(1, accounts[a].gain / MAX(1, on_path_ns));
    cap_gains(&loads, accounts);
    cap_trainers_faults(ledger, &loads, accounts);
    name_busiest(&accounts[ACCOUNT_BANDWIDTH], loads.link);
    name_busiest(&accounts[ACCOUNT_SERVER], loads.server);
    name_busiest(&accounts[ACCOUNT_HETER], loads.heter);
    accounts[ACCOUNT_LATE_START].node = ledger->last_to_start;
    return costs;
}
