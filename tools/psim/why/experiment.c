#include "tools/psim/why/experiment.h"

#include "sim/run/farm.h"
#include "sim/run/run.h"
#include "src/base/fatal.h"
#include "tools/psim/cli/interrupt.h"
#include "tools/psim/cli/progress.h"

#include <stdio.h>
#include <string.h>

/* Sets of one size are all tried only if they are no more than this. */
enum { SETS_MAX = 2000 };

/* Runs that are numbered. `choose` marks the removals of each. */
struct series_of_runs {
    struct experiment *experiment;
    void (*choose)(const struct series_of_runs *series, uint64_t run, bool *is_removed);
    size_t set_size;
    const bool *base;
    bool stops_at_completion;
    uint64_t count;
    struct measurement *measurements;
    struct progress progress;
};

static struct measurement measure(const struct experiment *experiment, const bool *is_removed)
{
    struct document *document = document_clone(experiment->document);
    for (size_t i = 0; i < experiment->removals.list.count; i++)
        if (is_removed[i]) removal_apply(&experiment->removals.list.items[i], document);
    struct problems problems = {0};
    struct prepared prepared = workspace_prepare(experiment->workspace, document, &problems);
    struct measurement measurement = {OUTCOME_OPEN};
    if (prepared.plan) {
        struct run *run =
            run_plan(prepared.plan, &(struct run_options){.ranks = RANKS_ALONE,
                                                          .is_trial = true,
                                                          .is_replay = true,
                                                          .should_stop = interrupt_should_stop});
        const struct result *result = run->result;
        if (!interrupt_should_stop(NULL))
            measurement = (struct measurement){(enum outcome)result->outcome, result->time_ns,
                                               result->goodput, result->samples_per_second};
        run_destroy(run);
    } else {
        char *reasons = problems_format(&problems);
        fprintf(stderr, "psim: warning: a run is left out, since it was refused:\n%s", reasons);
        free(reasons);
    }
    prepared_free(&prepared);
    problems_free(&problems);
    document_destroy(document);
    return measurement;
}

static void work(void *context, uint64_t run, struct farm_result *result)
{
    const struct series_of_runs *series = context;
    bool *is_removed = NEW_ARRAY(bool, series->experiment->removals.list.count);
    series->choose(series, run, is_removed);
    const struct measurement measurement = measure(series->experiment, is_removed);
    farm_result_add(result, &measurement, sizeof measurement);
    free(is_removed);
}

static bool take(void *context, uint64_t run, const void *bytes, size_t size)
{
    struct series_of_runs *series = context;
    ASSERT(size == sizeof *series->measurements);
    memcpy(&series->measurements[run], bytes, size);
    progress_update(&series->progress, run + 1);
    series->experiment->is_interrupted = interrupt_should_stop(NULL);
    const bool is_enough =
        series->stops_at_completion && series->measurements[run].outcome == OUTCOME_COMPLETED;
    return !series->experiment->is_interrupted && !is_enough;
}

static struct measurement *run_series(struct series_of_runs series)
{
    struct experiment *experiment = series.experiment;
    const struct ranks ranks = experiment->workspace->invocation->ranks;
    series.measurements = NEW_ARRAY(struct measurement, series.count);
    if (experiment->is_interrupted) return series.measurements;
    series.progress = progress_start("runs", series.count, ranks.rank == 0);
    experiment->runs += farm_run(&(struct farm){ranks, series.count, work, take, &series});
    progress_clear(&series.progress);
    ranks_share(ranks, series.measurements, series.count * sizeof *series.measurements);
    ranks_share(ranks, &experiment->is_interrupted, sizeof experiment->is_interrupted);
    return series.measurements;
}

static void choose_one(const struct series_of_runs *series, uint64_t run, bool *is_removed)
{
    (void)series;
    is_removed[run] = true;
}

struct measurement *experiment_measure_each(struct experiment *experiment)
{
    return run_series(
        (struct series_of_runs){experiment, choose_one, .count = experiment->removals.list.count});
}

/* In how many ways `size` of `count` things can be chosen; or more than SETS_MAX. */
static uint64_t count_sets(size_t count, size_t size)
{
    if (size > count) return 0;
    uint64_t sets = 1;
    for (size_t i = 0; i < MIN(size, count - size) && sets <= SETS_MAX; i++)
        sets = sets * (count - i) / (i + 1);
    return sets;
}

/* The sets of faults of one size, in the order of a dictionary. */
static void choose_set(const struct series_of_runs *series, uint64_t run, bool *is_removed)
{
    const size_t faults = series->experiment->removals.fault_count;
    for (size_t fault = 0, left = series->set_size; left > 0; fault++) {
        const uint64_t with_it = count_sets(faults - fault - 1, left - 1);
        is_removed[fault] = run < with_it;
        left -= is_removed[fault];
        run -= is_removed[fault] ? 0 : with_it;
    }
}

static void choose_base(const struct series_of_runs *series, uint64_t run, bool *is_removed)
{
    (void)run;
    memcpy(is_removed, series->base, series->experiment->removals.fault_count);
}

static bool completes_without(struct experiment *experiment, const bool *is_removed)
{
    struct measurement *measured = run_series(
        (struct series_of_runs){experiment, choose_base, .base = is_removed, .count = 1});
    const bool completes = measured->outcome == OUTCOME_COMPLETED;
    free(measured);
    return completes;
}

static bool find_set(struct experiment *experiment, size_t size, bool *is_cause)
{
    const size_t faults = experiment->removals.fault_count;
    const struct series_of_runs series = {experiment, choose_set, size, .stops_at_completion = true,
                                          .count = count_sets(faults, size)};
    struct measurement *measured = run_series(series);
    uint64_t run = 0;
    while (run < series.count && measured[run].outcome != OUTCOME_COMPLETED) run++;
    free(measured);
    if (run == series.count) return false;
    memset(is_cause, 0, faults);
    choose_set(&series, run, is_cause);
    return true;
}

/* Puts faults back, one at a time, for as long as the job still completes. */
static void narrow(struct experiment *experiment, bool *is_cause)
{
    for (bool has_narrowed = true; has_narrowed && !experiment->is_interrupted;) {
        has_narrowed = false;
        for (size_t i = 0; i < experiment->removals.fault_count; i++) {
            if (!is_cause[i]) continue;
            is_cause[i] = false;
            is_cause[i] = !completes_without(experiment, is_cause);
            has_narrowed |= !is_cause[i];
        }
    }
}

struct causes experiment_find_causes(struct experiment *experiment, const struct measurement *each)
{
    const size_t faults = experiment->removals.fault_count;
    struct causes causes = {NEW_ARRAY(bool, faults), true};
    memset(causes.is_cause, true, faults);
    const bool completes_with_none =
        faults == 1 ? each[0].outcome == OUTCOME_COMPLETED
                    : faults > 1 && completes_without(experiment, causes.is_cause);
    size_t single = 0;
    while (single < faults && each[single].outcome != OUTCOME_COMPLETED) single++;
    if (!completes_with_none || single < faults) {
        for (size_t i = 0; i < faults; i++) causes.is_cause[i] = completes_with_none && i == single;
        return causes;
    }
    size_t size = 2;
    for (; size < faults && count_sets(faults, size) <= SETS_MAX; size++)
        if (find_set(experiment, size, causes.is_cause)) return causes;
    if (size >= faults) return causes;
    narrow(experiment, causes.is_cause);
    size_t count = 0;
    for (size_t i = 0; i < faults; i++) count += causes.is_cause[i];
    causes.is_least = count == size;
    return causes;
}
