/* Trials of a script. Its runs cost far more than those of psim's own nodes, and its bugs are
 * mostly branches that one rank takes alone: so few faults, and most of them such as cause that. */
#include "src/base/duration.h"
#include "tools/psim/explore/draw.h"

/* From less than a step to more than any usual timeout. */
static const int64_t LONG_NS[] = {MILLISECOND, SECOND, 60 * SECOND, 2 * HOUR};

static int64_t below(struct random *random, int64_t bound)
{
    return (int64_t)random_below(random, (uint64_t)bound);
}

static enum fault_kind draw_kind(struct random *random, uint32_t allowed, uint64_t run)
{
    const uint32_t of_passes = allowed & (1U << FAULT_NAN | 1U << FAULT_ERROR);
    if (run == 1 && allowed >> FAULT_NAN & 1) return FAULT_NAN;
    if (run == 2 && allowed >> FAULT_ERROR & 1) return FAULT_ERROR;
    uint32_t set = of_passes && below(random, 2) ? of_passes : allowed;
    for (int64_t skip = below(random, __builtin_popcount(set)); skip > 0; skip--) set &= set - 1;
    return (enum fault_kind)__builtin_ctz(set);
}

static struct drawn_fault draw_fault(struct random *random, const struct dimensions *dimensions,
                                     enum fault_kind kind)
{
    const struct scenario *scenario = dimensions->scenario;
    struct drawn_fault fault = {
        .kind = kind,
        .node = {ROLE_TRAINER, below(random, scenario->job.cluster.trainers)},
        .step = 1 + below(random, dimensions->steps),
        .lasts_ns = NEVER,
        .message = ALL_MESSAGES,
        .direction = kind == FAULT_PARTITION ? DIRECTION_BOTH : DIRECTION_OUT};
    const int64_t ns = MIN(scenario->explore_longest_ns, LONG_NS[below(random, COUNT_OF(LONG_NS))]);
    if (kind != FAULT_CRASH && !FAULT_TRAITS[kind].is_for_scripts) fault.lasts_ns = ns;
    if (kind == FAULT_SLOW) fault.factor = 2 + MIN(ns / dimensions->step_ns, INT32_MAX);
    if (kind == FAULT_DELAY) fault.by_ns = ns;
    if (kind == FAULT_DELAY || kind == FAULT_DROP) fault.count = 1 + below(random, 3);
    return fault;
}

struct trial trial_draw_for_script(const struct dimensions *dimensions, uint64_t run)
{
    enum { FAULTS_AT_MOST = 3, PLAIN_RUNS = 2 };
    const struct scenario *scenario = dimensions->scenario;
    struct random random =
        random_stream(scenario->seed, RANDOM_EXPLORE, (uint32_t)(run >> 32), (uint32_t)run);
    struct trial trial = {.seed = (int64_t)scenario->seed, .fault_count = 1};
    const struct distribution *compute = &scenario->durations[DURATION_COMPUTE];
    if (run > PLAIN_RUNS) {
        trial.seed = 1 + below(&random, INT32_MAX);
        if (below(&random, 3) == 0) trial.fault_count += (size_t)below(&random, FAULTS_AT_MOST);
        if (compute->kind == DISTRIBUTION_CONSTANT && below(&random, 2))
            trial.mean_ns[TIMING_COMPUTE] = MIN(compute->shift_ns, TIME_MAX / 2);
    }
    if (scenario->explore_faults == 0) trial.fault_count = 0;
    for (size_t i = 0; i < trial.fault_count; i++) {
        trial.faults[i] =
            draw_fault(&random, dimensions, draw_kind(&random, scenario->explore_faults, run));
        trial.faults[i].number = dimensions->first_number + (int64_t)i;
    }
    return trial;
}
