#include "tools/psim/timeout/waits.h"

#include "sim/run/farm.h"
#include "sim/scenario/quantity.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "tools/psim/cli/progress.h"
#include "tools/psim/timeout/wait_meter.h"

struct collector {
    struct wait_meter meter;
    const struct wait_survey *survey;
    struct waits waits;
    int64_t floor_ns; /* Shorter waits are known not to be among the longest. */
};

struct sampling {
    struct collector total;
    uint64_t first_seed;
    struct progress progress;
};

static int descending(const void *a, const void *b)
{
    const int64_t first = *(const int64_t *)a;
    const int64_t second = *(const int64_t *)b;
    return (first < second) - (first > second);
}

static void trim(struct collector *collector)
{
    struct waits *waits = &collector->waits;
    if (waits->longest_ns.count == 0) return;
    qsort(waits->longest_ns.items, waits->longest_ns.count, sizeof(int64_t), descending);
    if (waits->longest_ns.count < collector->survey->kept) return;
    waits->longest_ns.count = collector->survey->kept;
    collector->floor_ns = waits->longest_ns.items[waits->longest_ns.count - 1] + 1;
}

static void offer(struct collector *collector, int64_t wait_ns)
{
    if (wait_ns < collector->floor_ns) return;
    VECTOR_PUSH(collector->waits.longest_ns, wait_ns);
    if (collector->waits.longest_ns.count >= 2 * collector->survey->kept) trim(collector);
}

static void take_step(struct wait_meter *meter, int64_t wait_ns)
{
    struct collector *collector = OWNER(meter, struct collector, meter);
    struct wait_counts *counts = &collector->waits.counts;
    counts->steps++;
    counts->alarms += wait_ns >= collector->survey->timeout_ns;
    counts->shortest_ns = MIN(counts->shortest_ns, wait_ns);
    offer(collector, wait_ns);
}

static struct collector collector_make(const struct wait_survey *survey)
{
    return (struct collector){
        .meter.take = take_step, .survey = survey, .waits.counts.shortest_ns = NEVER};
}

/* Says the counts, and then the longest waits. */
static void run_job(void *context, uint64_t job, struct farm_result *result)
{
    const struct sampling *sampling = context;
    const struct prepared *prepared = sampling->total.survey->prepared;
    struct collector collector = collector_make(sampling->total.survey);
    struct waits *waits = &collector.waits;
    prepared->scenario->seed = (sampling->first_seed + job) & INT64_MAX;
    waits->counts.unfinished_runs = !wait_meter_run(&collector.meter, prepared->plan);
    trim(&collector);
    farm_result_add(result, &waits->counts, sizeof waits->counts);
    farm_result_add(result, waits->longest_ns.items, waits->longest_ns.count * sizeof(int64_t));
    free(waits->longest_ns.items);
}

static bool take_result(void *context, uint64_t job, const void *bytes, size_t size)
{
    (void)job;
    struct sampling *sampling = context;
    struct wait_counts *total = &sampling->total.waits.counts;
    const struct wait_counts *counts = bytes;
    const int64_t *longest_ns = (const int64_t *)(counts + 1);
    total->steps += counts->steps;
    total->alarms += counts->alarms;
    total->unfinished_runs += counts->unfinished_runs;
    total->shortest_ns = MIN(total->shortest_ns, counts->shortest_ns);
    for (size_t i = 0; i < (size - sizeof *counts) / sizeof(int64_t); i++)
        offer(&sampling->total, longest_ns[i]);
    progress_update(&sampling->progress, total->steps);
    return true;
}

struct waits waits_measure(const struct wait_survey *survey)
{
    const uint64_t steps = survey->runs * survey->prepared->plan->job->most_steps;
    struct sampling sampling = {collector_make(survey), survey->prepared->scenario->seed,
                                progress_start("steps", steps, survey->ranks.rank == 0)};
    farm_run(&(struct farm){survey->ranks, survey->runs, run_job, take_result, &sampling});
    progress_clear(&sampling.progress);
    survey->prepared->scenario->seed = sampling.first_seed;
    trim(&sampling.total);
    return sampling.total.waits;
}

int64_t waits_timeout_allowing(const struct waits *waits, uint64_t alarms)
{
    ASSERT(alarms < waits->longest_ns.count);
    const int64_t wait_ns = waits->longest_ns.items[alarms];
    struct text why = {0};
    int64_t printed_ns = 0;
    for (int64_t ns = wait_ns; printed_ns <= wait_ns; ns += ns / 100000 + 1)
        if (!parse_duration(label_duration(ns).text, &printed_ns, &why)) printed_ns = NEVER;
    free(why.items);
    return printed_ns;
}
