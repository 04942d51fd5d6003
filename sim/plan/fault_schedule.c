#include "sim/plan/fault_schedule.h"

#include "src/base/duration.h"

#include <string.h>
#include <xxhash.h>

enum fault_draw { DRAW_CHANCE, DRAW_INTERVAL, DRAW_DELAY };

/* Draws are keyed by the fault's name, so that removing one fault leaves the others as they are. */
struct fault_schedule fault_schedule_make(const struct scenario *scenario,
                                          const struct fault *fault, uint32_t node)
{
    char *name = text_lower(text_copy(fault->name));
    const uint32_t topic = (uint32_t)XXH3_64bits(name, strlen(name)) << 2;
    free(name);
    const uint32_t owner = cluster_random_owner(&scenario->job.cluster, node);
    return (struct fault_schedule){
        .fault = fault,
        .index = cluster_index(&scenario->job.cluster, node),
        .chance = random_stream(scenario->seed, RANDOM_FAULT, owner, topic + DRAW_CHANCE),
        .intervals = random_stream(scenario->seed, RANDOM_FAULT, owner, topic + DRAW_INTERVAL),
        .delays = random_stream(scenario->seed, RANDOM_FAULT, owner, topic + DRAW_DELAY),
    };
}

bool fault_schedule_is_spent(const struct fault_schedule *schedule)
{
    return schedule->fault->count != COUNT_WORD && schedule->hits >= schedule->fault->count;
}

bool fault_schedule_hits(struct fault_schedule *schedule)
{
    const double probability = schedule->fault->probability;
    if (fault_schedule_is_spent(schedule)) return false;
    if (probability < 1 && random_unit(&schedule->chance) >= probability) return false;
    schedule->hits++;
    return true;
}

int64_t fault_schedule_draw_interval(struct fault_schedule *schedule)
{
    const struct recurrence *every = &schedule->fault->every;
    if (!every->recurs || fault_schedule_is_spent(schedule)) return NEVER;
    const int64_t interval_ns =
        distribution_draw(&every->interval, &schedule->intervals, schedule->index);
    return MAX(1, interval_ns);
}

int64_t fault_schedule_draw_delay(struct fault_schedule *schedule)
{
    return distribution_draw(&schedule->fault->by, &schedule->delays, schedule->index);
}
