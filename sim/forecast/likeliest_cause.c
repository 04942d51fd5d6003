#include "sim/forecast/likeliest_cause.h"

#include "sim/forecast/forecast.h"
#include "src/base/duration.h"

/* A forecast that cannot have the run's luck is made so many times. To be the likelier cause, a
 * fault must save the job in most of them, and in so many more than the suspect. */
enum { SAMPLES = 7, MOST = 4, MARGIN = 3 };

/* For all the forecasts of one run. */
enum { EFFORT = 12 * FORECAST_EFFORT };

/* By how much of the run's length estimates may miss its end, and still be of the same failure. */
static const double TOLERANCE = 0.1;

struct cause_search {
    struct forecast_setup setup;
    int64_t effort_left;
};

/* Of SAMPLES. Those of which there is no telling have neither completed nor failed. */
struct sample_counts {
    int completed;
    int failed;
    bool are_estimated;
    int64_t completes_ns; /* The latest. */
    int64_t earliest_failure_ns;
    int64_t latest_failure_ns;
};

static void count_sample(struct sample_counts *counts, const struct forecast *forecast,
                         int64_t stall_limit_ns)
{
    counts->are_estimated |= forecast->is_estimated;
    if (forecast->outcome == OUTCOME_COMPLETED) {
        counts->completed++;
        counts->completes_ns = MAX(counts->completes_ns, forecast->time_ns);
        return;
    }
    /* A run may take that long to see that it has hung. */
    const int64_t seen_ns =
        time_add(forecast->time_ns, forecast->outcome == OUTCOME_HUNG ? stall_limit_ns : 0);
    counts->failed++;
    counts->earliest_failure_ns = MIN(counts->earliest_failure_ns, forecast->time_ns);
    counts->latest_failure_ns = MAX(counts->latest_failure_ns, seen_ns);
}

/* That will do if they all agree. The first three have the least and the greatest stretch. */
static int samples_needed(const struct forecast *forecast)
{
    if (forecast->is_random) return SAMPLES;
    return forecast->is_estimated ? 3 : 1;
}

static struct sample_counts count_samples(struct cause_search *search, uint16_t left_out)
{
    struct sample_counts counts = {.earliest_failure_ns = NEVER};
    for (int made = 1; made <= SAMPLES && search->effort_left > 0; made++) {
        const struct forecast forecast =
            forecast_make(&search->setup, left_out, (uint32_t)made - 1);
        search->effort_left -= forecast.effort;
        if (forecast.outcome == OUTCOME_OPEN) break;
        count_sample(&counts, &forecast, search->setup.plan->scenario->stall_limit_ns);
        if (made < samples_needed(&forecast) || (counts.completed > 0 && counts.failed > 0))
            continue;
        *(counts.completed > 0 ? &counts.completed : &counts.failed) = SAMPLES;
        break;
    }
    return counts;
}

/* How many of the samples with all faults show the failure that the run has had. */
static int count_alike(const struct sample_counts *counts, struct failed_run run)
{
    if (!counts->are_estimated) return counts->failed;
    const int64_t slack_ns = time_from_double(TOLERANCE * (double)run.time_ns);
    const bool is_in_range = counts->earliest_failure_ns <= run.time_ns + slack_ns &&
                             counts->latest_failure_ns >= run.time_ns - slack_ns;
    return is_in_range && !run.is_by_slow_work ? counts->failed : 0;
}

static bool is_rival(struct failed_run run, size_t fault)
{
    return fault != run.suspect && run.fired[fault - 1] > 0;
}

struct likeliest_cause likeliest_cause_find(const struct plan *plan, struct failed_run run)
{
    const size_t faults = plan->scenario->faults.count;
    struct likeliest_cause cause = {run.suspect};
    struct cause_search search = {.effort_left = EFFORT};
    bool has_rival = false;
    for (size_t fault = 1; fault <= faults; fault++) has_rival |= is_rival(run, fault);
    if (!has_rival || !forecast_setup_init(&search.setup, plan)) return cause;

    const int without_suspect = run.suspect > 0 ? count_samples(&search, run.suspect).completed : 0;
    if (without_suspect + MARGIN > SAMPLES) return cause;
    /* A forecast that misses the failure itself would speak against any fault. */
    const struct sample_counts with_all = count_samples(&search, 0);
    const int missed = SAMPLES - count_alike(&with_all, run);
    int needed = MAX(MOST, MAX(without_suspect, missed) + MARGIN);
    for (size_t fault = 1; fault <= faults && needed <= SAMPLES; fault++) {
        if (!is_rival(run, fault)) continue;
        const struct sample_counts counts = count_samples(&search, (uint16_t)fault);
        if (counts.completed < needed) continue;
        cause = (struct likeliest_cause){(uint16_t)fault, counts.completes_ns};
        needed = counts.completed + 1;
    }
    return cause;
}
