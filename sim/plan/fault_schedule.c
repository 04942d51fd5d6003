#include "sim/plan/fault_schedule.h"

#include "sim/data/outages.h"
#include "src/base/duration.h"

#include <string.h>
#include <xxhash.h>

enum fault_draw { DRAW_CHANCE, DRAW_INTERVAL, DRAW_DELAY };

enum burst_draw { BURST_INTERVAL, BURST_PICK };

static uint32_t place_among(const struct node_set *nodes, uint32_t node)
{
    uint32_t place = 0;
    for (size_t i = 0; i < nodes->ranges.count && nodes->ranges.items[i].first < node; i++)
        place += MIN(node, nodes->ranges.items[i].last + 1) - nodes->ranges.items[i].first;
    return place;
}

/* The node's outage of that number in the fault's history, or NULL. */
static const struct outage *find_outage(const struct fault_schedule *schedule, size_t number)
{
    const struct outages *outages = schedule->fault->outages;
    if (!outages || schedule->place >= outages->machines) return NULL;
    const size_t *offsets = &outages->offsets[schedule->place];
    return offsets[0] + number < offsets[1] ? &outages->list[offsets[0] + number] : NULL;
}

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
        .place = place_among(&fault->nodes, node),
        .lasts_ns = fault->lasts.ns,
        .restart_after_ns = fault->restart_after_ns,
        .picks = random_stream(scenario->seed, RANDOM_BURST, 0, topic + BURST_PICK),
        .chance = random_stream(scenario->seed, RANDOM_FAULT, owner, topic + DRAW_CHANCE),
        .intervals =
            fault->is_together
                ? random_stream(scenario->seed, RANDOM_BURST, 0, topic + BURST_INTERVAL)
                : random_stream(scenario->seed, RANDOM_FAULT, owner, topic + DRAW_INTERVAL),
        .delays = random_stream(scenario->seed, RANDOM_FAULT, owner, topic + DRAW_DELAY),
    };
}

bool fault_schedule_is_spent(const struct fault_schedule *schedule)
{
    const struct fault *fault = schedule->fault;
    const bool counts_starts = fault->is_together && !fault_acts_on_messages(fault);
    return fault->count != COUNT_WORD &&
           (counts_starts ? schedule->starts : schedule->hits) >= fault->count;
}

int64_t fault_schedule_first_ns(const struct fault_schedule *schedule)
{
    const struct outage *first = find_outage(schedule, 0);
    return time_add(schedule->fault->at.time_ns, first                      ? first->start_ns
                                                 : schedule->fault->history ? NEVER
                                                                            : 0);
}

bool fault_schedule_begins(struct fault_schedule *schedule, bool is_possible)
{
    const struct fault *fault = schedule->fault;
    const struct outage *outage = find_outage(schedule, schedule->starts);
    if (outage)
        schedule->lasts_ns =
            outage->end_ns == NEVER ? NEVER : MAX(1, outage->end_ns - outage->start_ns);
    if (fault->history_restarts) schedule->restart_after_ns = schedule->lasts_ns;
    /* Every node draws the same order of all of them, and finds its own place in it. */
    const bool is_picked =
        !fault->is_together || random_permute(random_bits(&schedule->picks), schedule->place,
                                              fault->nodes.count) < fault->picked;
    const bool begins = is_possible && is_picked &&
                        (fault_acts_on_messages(fault) || fault_schedule_hits(schedule));
    schedule->starts++;
    return begins;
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
    const struct outage *next = find_outage(schedule, (size_t)schedule->starts + 1);
    if (next && !fault_schedule_is_spent(schedule)) return next->start_ns - next[-1].start_ns;
    if (!every->recurs || fault_schedule_is_spent(schedule)) return NEVER;
    const int64_t interval_ns = distribution_draw(
        &every->interval, &schedule->intervals, schedule->fault->is_together ? 0 : schedule->index);
    return MAX(1, interval_ns);
}

int64_t fault_schedule_draw_delay(struct fault_schedule *schedule)
{
    return distribution_draw(&schedule->fault->by, &schedule->delays, schedule->index);
}
