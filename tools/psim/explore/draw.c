#include "tools/psim/explore/draw.h"

#include "src/base/duration.h"
#include "src/ps/barrier/barriers.h"

#include <string.h>

enum scale { SCALE_LATENCY, SCALE_STEP, SCALE_LIMIT, SCALES };

/* One run's draws. The sets have a bit for each choice that the run may make. */
struct swarm {
    const struct dimensions *dimensions;
    const struct job *job;
    struct random random;
    uint32_t kinds;
    uint32_t roles;
    uint32_t scales;
    uint32_t percent_timed;    /* Of faults that begin at a time, and not at a step. */
    int64_t focus;             /* The step that its faults gather at. */
    bool has_background_noise; /* Its faults of messages strike now and then all through the run. */
    const struct drawn_fault *previous;
    int64_t slowdowns[ROLE_COUNT]; /* The product of the factors so far; 0 for none. */
};

/* ---- The dimensions ---- */

static void add_limit(struct dimensions *dimensions, int64_t limit_ns, uint32_t retries)
{
    if (limit_ns == NEVER) return;
    dimensions->limits_ns[dimensions->limit_count++] = limit_ns;
    if (retries > 0)
        dimensions->limits_ns[dimensions->limit_count++] =
            time_from_double((double)limit_ns * (retries + 1.0));
}

static int64_t first_free_number(const struct scenario *scenario)
{
    int64_t highest = 0;
    for (size_t i = 0; i < scenario->faults.count; i++) {
        const char *dash = strrchr(scenario->faults.items[i].name, '-');
        const int64_t number = dash ? strtoll(dash + 1, NULL, 10) : 0;
        if (number < INT32_MAX) highest = MAX(highest, number);
    }
    return highest + 1;
}

struct dimensions dimensions_survey(const struct scenario *scenario, const struct run *undisturbed)
{
    const struct plan *plan = undisturbed->plan;
    const struct job *job = plan->job;
    const struct statistics *statistics = &undisturbed->observer->statistics;
    struct dimensions dimensions = {.scenario = scenario,
                                    .steps = job->most_steps,
                                    .updates = (int64_t)plan->expected_updates,
                                    .latency_ns = MAX(plan->least_latency_ns, MICROSECOND),
                                    .first_number = first_free_number(scenario)};
    if (plan->script) dimensions.steps = dimensions.updates = MAX(1, statistics->updates);
    /* A run that ended early has still shown its pace. */
    const double steps_done =
        (double)dimensions.steps * MAX(1, statistics->updates) / (double)dimensions.updates;
    dimensions.step_ns =
        MAX(dimensions.latency_ns, time_from_double((double)statistics->updated_ns / steps_done));
    if (job_waits_for_trainers(job)) add_limit(&dimensions, job->barrier.timeout_ns, 0);
    add_limit(&dimensions, job->rpc.deadline_ns, job->rpc.retries);
    add_limit(&dimensions, job->heartbeat.timeout_ns, 0);
    if (job->cluster.heters > 0) add_limit(&dimensions, job->heter.rpc.deadline_ns, 0);
    return dimensions;
}

/* ---- Numbers ---- */

static int64_t between(struct swarm *swarm, int64_t low, int64_t high)
{
    return low + (int64_t)random_below(&swarm->random, (uint64_t)(high - low) + 1);
}

static bool chance(struct swarm *swarm, uint32_t percent)
{
    return between(swarm, 0, 99) < percent;
}

/* Which bit of `set`. */
static uint32_t one_of(struct swarm *swarm, uint32_t set)
{
    for (int64_t skip = between(swarm, 0, __builtin_popcount(set) - 1); skip > 0; skip--)
        set &= set - 1;
    return (uint32_t)__builtin_ctz(set);
}

static uint32_t some_of(struct swarm *swarm, uint32_t set)
{
    const uint32_t sure = 1U << one_of(swarm, set);
    return sure | (set & (uint32_t)random_bits(&swarm->random));
}

/* From a quarter of it to four times, evenly over the powers of two. */
static int64_t around(struct swarm *swarm, int64_t ns)
{
    const double octave = (double)(1 << between(swarm, 0, 3)) / 4;
    return time_from_double((double)ns * octave * (1 + random_unit(&swarm->random)));
}

/* Whole latencies, so that a message can come at the very instant of something else. */
static int64_t some_hops(struct swarm *swarm, int64_t least, int64_t most)
{
    return between(swarm, least, most) * MIN(swarm->dimensions->latency_ns, HOUR);
}

static int64_t near_a_limit(struct swarm *swarm)
{
    const struct dimensions *dimensions = swarm->dimensions;
    const int64_t limit_ns =
        dimensions->limits_ns[between(swarm, 0, (int64_t)dimensions->limit_count - 1)];
    if (chance(swarm, 60)) return around(swarm, limit_ns);
    const int64_t early_ns = chance(swarm, 30) ? dimensions->step_ns : 0;
    return limit_ns - early_ns + some_hops(swarm, -8, 8);
}

static int64_t draw_duration(struct swarm *swarm)
{
    const struct dimensions *dimensions = swarm->dimensions;
    const enum scale scale = one_of(swarm, swarm->scales);
    const int64_t ns = scale == SCALE_LATENCY ? some_hops(swarm, 1, 12)
                       : scale == SCALE_STEP  ? around(swarm, dimensions->step_ns)
                                              : near_a_limit(swarm);
    const int64_t longest_ns = MIN(dimensions->scenario->explore_longest_ns, TIME_MAX / 64);
    return ns > 0 && ns <= longest_ns ? ns : between(swarm, 1, MIN(longest_ns, MAX(ns, 1)));
}

/* Starting and finishing have the most cases, so they get more than their share. */
static int64_t draw_step(struct swarm *swarm)
{
    const int64_t where = between(swarm, 0, 5);
    return where == 0   ? 1
           : where == 1 ? swarm->dimensions->steps
                        : between(swarm, 1, swarm->dimensions->steps);
}

/* ---- Faults ---- */

static struct target draw_target(struct swarm *swarm, uint32_t roles)
{
    const enum role role = one_of(swarm, roles);
    const int64_t count = cluster_count(&swarm->job->cluster, role);
    return (struct target){role, chance(swarm, 15) ? EVERY_NODE : between(swarm, 0, count - 1)};
}

static uint32_t roles_present(const struct job *job)
{
    return (job->cluster.servers > 0 ? 1U << ROLE_SERVER : 0) | 1U << ROLE_TRAINER |
           (job->cluster.heters > 0 ? 1U << ROLE_HETER : 0) |
           (job->cluster.standbys > 0 ? 1U << ROLE_STANDBY : 0);
}

static uint32_t both_ways(enum message_kind kind)
{
    return 3U << 2 * kind;
}

/* The types of message that a node sends or receives. */
static uint32_t messages_at(const struct job *job, struct target node)
{
    const uint32_t with_heters = both_ways(MESSAGE_HETER) | both_ways(MESSAGE_COMMAND);
    if (node.role == ROLE_HETER) return with_heters;
    uint32_t types = both_ways(MESSAGE_PUSH);
    if (node.role == ROLE_TRAINER && job->cluster.heters > 0) types |= with_heters;
    if (job->cluster.servers == 0) return types;
    types |= both_ways(MESSAGE_JOIN) | both_ways(MESSAGE_PULL) | both_ways(MESSAGE_COMMAND);
    if (node.role == ROLE_SERVER && node.index > 0) return types;
    if (job_has_barrier(job))
        types |= both_ways(MESSAGE_SEND_BARRIER) | both_ways(MESSAGE_FETCH_BARRIER);
    if (job->heartbeat.every_ns != NEVER) types |= 1U << 2 * MESSAGE_HEARTBEAT;
    return types | both_ways(MESSAGE_COMPLETE);
}

/* Mostly one that is sure to come. */
static uint32_t draw_message(struct swarm *swarm, struct target node)
{
    uint32_t rare = both_ways(MESSAGE_JOIN) | both_ways(MESSAGE_COMPLETE);
    if (node.role != ROLE_SERVER || swarm->job->cluster.servers == 1)
        rare |= both_ways(MESSAGE_COMMAND);
    return one_of(swarm, messages_at(swarm->job, node) & ~(chance(swarm, 40) ? rare : 0));
}

static void draw_time(struct swarm *swarm, struct drawn_fault *fault, int64_t step)
{
    const struct drawn_fault *previous = swarm->previous;
    const int64_t step_ns = swarm->dimensions->step_ns;
    if (previous && previous->step == 0 && previous->lasts_ns != NEVER && chance(swarm, 60)) {
        /* Into the recovery from the fault before. */
        const int64_t after_ns = chance(swarm, 70) ? previous->lasts_ns : draw_duration(swarm);
        fault->at_ns = previous->at_ns + after_ns + some_hops(swarm, 0, 10);
    } else if (step > 1 || chance(swarm, 50)) {
        fault->at_ns =
            time_from_double((double)step_ns * (double)(step - 1)) + between(swarm, 0, step_ns);
    }
    fault->at_ns = MIN(fault->at_ns, TIME_MAX / 2);
}

static void draw_moment(struct swarm *swarm, struct drawn_fault *fault)
{
    const struct dimensions *dimensions = swarm->dimensions;
    int64_t step = chance(swarm, 75) ? swarm->focus + between(swarm, -1, 2) / 2 : draw_step(swarm);
    if (chance(swarm, swarm->percent_timed)) {
        draw_time(swarm, fault, step);
        return;
    }
    if (fault->node.role == ROLE_SERVER)
        step = (step - 1) * dimensions->updates / dimensions->steps + 1;
    fault->step = MIN(step, STEPS_MAX);
    if (chance(swarm, FAULT_TRAITS[fault->kind].acts_on_messages ? 80 : 25)) return;
    fault->point = 1 + draw_message(swarm, fault->node);
    fault->is_after_point = chance(swarm, 50);
}

static void draw_messages(struct swarm *swarm, struct drawn_fault *fault)
{
    fault->direction = (enum direction)between(swarm, DIRECTION_OUT, DIRECTION_BOTH);
    if (chance(swarm, 20)) {
        fault->has_peer = true;
        fault->peer = draw_target(swarm, roles_present(swarm->job));
    }
    if (fault->kind == FAULT_PARTITION) return;
    if (chance(swarm, swarm->has_background_noise ? 25 : 65)) {
        const uint32_t type = draw_message(swarm, fault->node);
        const bool is_sender = (fault->node.role == ROLE_TRAINER) != message_type_is_reply(type);
        const enum message_kind kind = message_type_kind(type);
        fault->message = type;
        /* Commands and a server's join go either way. */
        fault->direction = kind == MESSAGE_COMMAND || kind == MESSAGE_JOIN
                               ? DIRECTION_BOTH
                               : (is_sender ? DIRECTION_OUT : DIRECTION_IN);
    }
}

static void draw_rate(struct swarm *swarm, struct drawn_fault *fault)
{
    const struct dimensions *dimensions = swarm->dimensions;
    int64_t lasts_ns = fault->lasts_ns + dimensions->step_ns;
    if (swarm->has_background_noise) {
        fault->step = fault->at_ns = 0;
        if (chance(swarm, 60)) fault->node.index = EVERY_NODE;
        fault->percent = between(swarm, 1, fault->kind == FAULT_DROP ? 4 : 10) * 5;
        lasts_ns += time_from_double((double)dimensions->step_ns * (double)dimensions->steps);
    } else if (chance(swarm, 40)) {
        fault->count = between(swarm, 1, chance(swarm, 70) ? 1 : 5);
        lasts_ns = NEVER; /* Its count ends it, however long its messages take to come. */
    } else if (chance(swarm, 50)) {
        fault->percent = between(swarm, 1, 12) * 5;
    }
    fault->lasts_ns = MIN(dimensions->scenario->explore_longest_ns,
                          lasts_ns == NEVER ? NEVER : MIN(lasts_ns, TIME_MAX));
}

/* A copy that comes a step late is a classic, and too unlikely to leave to chance. */
static struct drawn_fault hold_back_copy(struct swarm *swarm, int64_t number)
{
    const struct dimensions *dimensions = swarm->dimensions;
    struct drawn_fault delay = *swarm->previous;
    const int64_t by_ns =
        chance(swarm, 70) ? around(swarm, dimensions->step_ns) : draw_duration(swarm);
    delay.kind = FAULT_DELAY;
    delay.number = number;
    delay.by_ns = MIN(by_ns, dimensions->scenario->explore_longest_ns);
    delay.by_varies = chance(swarm, 50);
    if (delay.count == 0) delay.percent = 50;
    return delay;
}

/* A rack that fails whole, or a burst that takes some of a role's nodes at once. */
static void correlate(struct swarm *swarm, struct drawn_fault *fault)
{
    const struct racks *racks = &swarm->dimensions->scenario->racks;
    const struct cluster *cluster = &swarm->job->cluster;
    const int64_t count = cluster_count(cluster, fault->node.role);
    if (racks->of_node && !FAULT_TRAITS[fault->kind].is_for_trainers && fault->kind != FAULT_SLOW &&
        chance(swarm, 20)) {
        const uint32_t node =
            cluster_node(cluster, fault->node.role, (uint32_t)MAX(0, fault->node.index));
        fault->node.rack = 1 + racks_of(racks, node);
    } else if (fault->node.index == EVERY_NODE && count > 2 && fault->step == 0 &&
               FAULT_TRAITS[fault->kind].stops_node && chance(swarm, 50)) {
        fault->pick = between(swarm, 1, count - 1);
    }
}

static struct drawn_fault draw_fault(struct swarm *swarm, int64_t number)
{
    const struct dimensions *dimensions = swarm->dimensions;
    if (swarm->previous && swarm->previous->kind == FAULT_DUPLICATE &&
        dimensions->scenario->explore_faults >> FAULT_DELAY & 1 && chance(swarm, 60))
        return hold_back_copy(swarm, number);
    struct drawn_fault fault = {
        .kind = one_of(swarm, swarm->kinds), .number = number, .message = ALL_MESSAGES};
    fault.node = draw_target(swarm, FAULT_TRAITS[fault.kind].is_for_trainers ? 1U << ROLE_TRAINER
                                                                             : swarm->roles);
    draw_moment(swarm, &fault);
    correlate(swarm, &fault);
    fault.lasts_ns = draw_duration(swarm);
    const bool may_stay = dimensions->scenario->explore_longest_ns == NEVER;
    if (fault.kind == FAULT_LEAVE || (fault.kind == FAULT_CRASH && may_stay && chance(swarm, 15))) {
        fault.lasts_ns = NEVER;
    } else if (FAULT_TRAITS[fault.kind].stops_node && chance(swarm, 20)) {
        fault.count = between(swarm, 2, 4);
        fault.every_ns = fault.lasts_ns + draw_duration(swarm);
    } else if (fault.kind == FAULT_SLOW) {
        const int64_t lost_steps = draw_duration(swarm) / dimensions->step_ns;
        fault.factor = MIN(2 + lost_steps, INT32_MAX);
    } else if (FAULT_TRAITS[fault.kind].acts_on_messages) {
        draw_messages(swarm, &fault);
        if (fault.kind != FAULT_PARTITION) draw_rate(swarm, &fault);
    }
    if (fault.kind == FAULT_DELAY) {
        fault.by_ns = draw_duration(swarm);
        fault.by_varies = chance(swarm, 40);
    }
    return fault;
}

/* Slow faults multiply where they overlap, and together may not outlast `longest_fault` either.
 * False if there is no room for this one. */
static bool fit_slowdown(struct swarm *swarm, struct drawn_fault *fault)
{
    const int64_t longest_ns = swarm->dimensions->scenario->explore_longest_ns;
    if (fault->kind != FAULT_SLOW || longest_ns == NEVER) return true;
    int64_t *slowdown = &swarm->slowdowns[fault->node.role];
    *slowdown = MAX(*slowdown, 1);
    fault->factor = MIN(fault->factor, (2 + longest_ns / swarm->dimensions->step_ns) / *slowdown);
    *slowdown *= fault->factor;
    return fault->factor > 1;
}

/* Only times that the scenario holds constant: a distribution varies with the seed already. */
static void draw_timing(struct swarm *swarm, struct trial *trial)
{
    const struct scenario *scenario = swarm->dimensions->scenario;
    const struct distribution *const given[TIMINGS] = {
        [TIMING_COMPUTE] = &scenario->durations[DURATION_COMPUTE],
        [TIMING_LATENCY] = &scenario->latency,
        [TIMING_UPDATE] = &scenario->durations[DURATION_UPDATE]};
    for (size_t i = 0; i < TIMING_WAKEUP; i++)
        if (given[i]->kind == DISTRIBUTION_CONSTANT && chance(swarm, 40))
            trial->mean_ns[i] = MIN(given[i]->shift_ns, TIME_MAX / 2);
    if (!scenario_sets(scenario, "train", "update") && swarm->job->cluster.servers > 0 &&
        chance(swarm, 40))
        trial->mean_ns[TIMING_UPDATE] = some_hops(swarm, 1, 12);
    /* A busy server wakes its threads late. Released barriers keep the draws that they had. */
    if (job_has_barrier(swarm->job) && swarm->job->barrier.type == &paddle_table_barrier &&
        !scenario_sets(scenario, "barrier", "wakeup") && chance(swarm, 15))
        trial->mean_ns[TIMING_WAKEUP] = some_hops(swarm, 1, 12);
}

struct trial trial_draw(const struct dimensions *dimensions, uint64_t run)
{
    const struct scenario *scenario = dimensions->scenario;
    struct trial trial = {.seed = (int64_t)scenario->seed};
    if (run == 0) return trial;
    if (scenario->workload == WORKLOAD_SCRIPT) return trial_draw_for_script(dimensions, run);
    struct swarm swarm = {.dimensions = dimensions,
                          .job = &scenario->job,
                          .random = random_stream(scenario->seed, RANDOM_EXPLORE,
                                                  (uint32_t)(run >> 32), (uint32_t)run)};
    trial.seed = between(&swarm, 1, INT32_MAX);
    swarm.kinds = some_of(&swarm, scenario->explore_faults);
    swarm.roles = some_of(&swarm, roles_present(swarm.job));
    swarm.scales =
        some_of(&swarm, (1U << (dimensions->limit_count > 0 ? SCALES : SCALE_LIMIT)) - 1);
    swarm.percent_timed = chance(&swarm, 50) ? 0 : 50 * (uint32_t)between(&swarm, 1, 2);
    swarm.focus = draw_step(&swarm);
    swarm.has_background_noise = chance(&swarm, 25);
    draw_timing(&swarm, &trial);
    const int64_t count = between(&swarm, 1, chance(&swarm, 50) ? 3 : TRIAL_FAULTS_MAX);
    for (int64_t i = 0; i < count; i++) {
        struct drawn_fault *fault = &trial.faults[trial.fault_count];
        *fault = draw_fault(&swarm, dimensions->first_number + i);
        if (!fit_slowdown(&swarm, fault)) continue;
        swarm.previous = fault;
        trial.fault_count++;
    }
    return trial;
}
