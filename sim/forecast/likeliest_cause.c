#include "sim/forecast/likeliest_cause.h"

#include "sim/forecast/forecast.h"

/* Where chance decides the fate of messages, a forecast cannot have the run's luck. It is made so
 * many times, and a fault must save the job in so many more of them to be the likelier cause. */
enum { SAMPLES = 7, MARGIN = 3 };

/* For all the forecasts of one run. */
enum { EFFORT = 6 * FORECAST_EFFORT };

struct cause_search {
    struct forecast_setup setup;
    int64_t effort_left;
    /* The waits show no fault, so one slow step may be to blame, which a forecast must not skip. */
    bool needs_every_draw;
};

/* Of SAMPLES. Those of which there is no telling are neither. */
struct sample_counts {
    int completed;
    int failed;
};

static struct sample_counts count_samples(struct cause_search *search, uint16_t left_out)
{
    struct sample_counts counts = {0};
    for (uint32_t sample = 0; sample < SAMPLES && search->effort_left > 0; sample++) {
        const struct forecast forecast = forecast_make(&search->setup, left_out, sample);
        search->effort_left -= forecast.effort;
        if (forecast.outcome == OUTCOME_OPEN) break;
        const bool stands_for_all = sample == 0 && !forecast.is_random;
        const int weight = stands_for_all ? SAMPLES : 1;
        if (forecast.outcome != OUTCOME_COMPLETED)
            counts.failed += weight;
        else if (!search->needs_every_draw || !forecast.has_skipped_draws)
            counts.completed += weight;
        if (stands_for_all) break;
    }
    return counts;
}

static bool has_rival(const struct plan *plan, const uint64_t *fired, uint16_t suspect)
{
    for (size_t fault = 1; fault <= plan->scenario->faults.count; fault++)
        if (fault != suspect && fired[fault - 1] > 0) return true;
    return false;
}

uint16_t likeliest_cause(const struct plan *plan, const uint64_t *fired, uint16_t suspect)
{
    struct cause_search search = {.effort_left = EFFORT, .needs_every_draw = suspect == 0};
    if (!has_rival(plan, fired, suspect) || !forecast_setup_init(&search.setup, plan))
        return suspect;
    const int without_suspect = suspect > 0 ? count_samples(&search, suspect).completed : 0;
    if (without_suspect + MARGIN > SAMPLES) return suspect;
    /* A forecast that misses the failure itself would speak against any fault. */
    const int missed = SAMPLES - count_samples(&search, 0).failed;

    int needed = MAX(without_suspect, missed) + MARGIN;
    uint16_t cause = suspect;
    for (size_t fault = 1; fault <= plan->scenario->faults.count && needed <= SAMPLES; fault++) {
        if (fault == suspect || fired[fault - 1] == 0) continue;
        const int completed = count_samples(&search, (uint16_t)fault).completed;
        if (completed < needed) continue;
        cause = (uint16_t)fault;
        needed = completed + 1;
    }
    return cause;
}
