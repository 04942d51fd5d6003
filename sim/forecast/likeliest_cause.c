#include "sim/forecast/likeliest_cause.h"

#include "sim/forecast/forecast.h"
#include "src/base/duration.h"

/* A forecast that cannot have the run's luck is made so many times. To be the likelier cause, a
 * fault must save the job in most of them, and in so many more than the suspect. */
enum { SAMPLES = 7, MOST = 4, MARGIN = 3 };

/* For all the forecasts of one run. */
enum { EFFORT = 12 * FORECAST_EFFORT };

/* By how much of the run's length an estimate may miss its end, and still be of the same failure.
 * With no fault in the waits, a slow step of its own could pass for the run's. */
static const double TOLERANCE = 0.15, TOLERANCE_WITHOUT_SUSPECT = 0.005;

struct cause_search {
    struct forecast_setup setup;
    struct failed_run run;
    int64_t effort_left;
};

/* Of SAMPLES. */
struct sample_counts {
    int completed;
    int failed_as_run;
    int64_t completes_ns; /* The latest. */
};

static bool fails_as_run(const struct cause_search *search, const struct forecast *forecast)
{
    if (!forecast->is_estimated) return true;
    const double tolerance = search->run.suspect > 0 ? TOLERANCE : TOLERANCE_WITHOUT_SUSPECT;
    const int64_t slack_ns = time_from_double(tolerance * (double)search->run.time_ns);
    const int64_t stall_ns =
        forecast->outcome == OUTCOME_HUNG ? search->setup.plan->scenario->stall_limit_ns : 0;
    return forecast->time_ns - slack_ns <= search->run.time_ns &&
           time_add(forecast->time_ns + slack_ns, stall_ns) >= search->run.time_ns;
}

/* That will do if they all agree. The first three have the least and the greatest stretch. */
static int samples_needed(const struct forecast *forecast)
{
    if (forecast->is_random) return SAMPLES;
    return forecast->is_estimated ? 3 : 1;
}

static struct sample_counts count_samples(struct cause_search *search, uint16_t left_out)
{
    struct sample_counts counts = {0};
    for (int made = 0; made < SAMPLES && search->effort_left > 0;) {
        const struct forecast forecast = forecast_make(&search->setup, left_out, (uint32_t)made++);
        search->effort_left -= forecast.effort;
        if (forecast.outcome == OUTCOME_OPEN) break;
        if (forecast.outcome == OUTCOME_COMPLETED) {
            counts.completed++;
            counts.completes_ns = MAX(counts.completes_ns, forecast.time_ns);
        } else {
            counts.failed_as_run += fails_as_run(search, &forecast);
        }
        const bool do_agree = counts.completed % made == 0 && counts.failed_as_run % made == 0;
        if (do_agree && made >= samples_needed(&forecast))
            return (struct sample_counts){counts.completed / made * SAMPLES,
                                          counts.failed_as_run / made * SAMPLES,
                                          counts.completes_ns};
    }
    return counts;
}

static bool is_rival(struct failed_run run, size_t fault)
{
    return fault != run.suspect && run.fired[fault - 1] > 0;
}

struct likeliest_cause likeliest_cause_find(const struct plan *plan, struct failed_run run)
{
    const size_t faults = plan->scenario->faults.count;
    struct likeliest_cause cause = {run.suspect};
    struct cause_search search = {.run = run, .effort_left = EFFORT};
    bool has_rival = false;
    for (size_t fault = 1; fault <= faults; fault++) has_rival |= is_rival(run, fault);
    if (!has_rival || !forecast_setup_init(&search.setup, plan)) return cause;

    const int without_suspect = run.suspect > 0 ? count_samples(&search, run.suspect).completed : 0;
    if (without_suspect + MARGIN > SAMPLES) return cause;
    /* A forecast that misses the failure itself would speak against any fault. */
    const int missed = SAMPLES - count_samples(&search, 0).failed_as_run;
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
