/* figures.h: what a sweep takes from each run, and what it makes of an arm's runs. */
#pragma once

#include "sim/result/intervals.h"
#include "sim/run/run.h"

/* Each enum outcome is one too. */
enum share {
    SHARE_PASSED = OUTCOMES,
    SHARE_VIOLATED,
    SHARE_REACHED_TARGET,
    SHARES,
};

enum metric {
    METRIC_TIME,
    METRIC_GOODPUT,
    METRIC_SAMPLES,
    METRIC_STEP_TIME,
    METRIC_TIMEOUTS,
    METRIC_LOSS,
    METRIC_TIME_TO_TARGET,
    METRIC_DISCARDED,
    METRICS_BUILT_IN,
    EXTRA_METRICS_MAX = 16,
    METRICS_MAX = METRICS_BUILT_IN + EXTRA_METRICS_MAX,
};

/* What the user wants measured. */
struct gauge {
    double target_loss; /* NaN for none. */
    size_t extra_count;
    const char *extras[EXTRA_METRICS_MAX]; /* Paths into the summary. */
};

/* Of one run. It goes between ranks as bytes. */
struct figures {
    uint32_t shares;             /* A bit per enum share. */
    double amounts[METRICS_MAX]; /* NaN where the run has no such figure. */
    double steps;
};

/* Of one arm. All zeros is empty. */
struct tally {
    uint64_t runs;
    uint64_t hits[SHARES];
    struct sample samples[METRICS_MAX];
};

/* Runs the plan on this rank alone. */
struct figures gauge_run(const struct gauge *gauge, const struct plan *plan);
/* The name, label and unit of each metric. */
json_t *gauge_describe(const struct gauge *gauge);
bool gauge_has_metric(const struct gauge *gauge, const char *name);

void tally_add(struct tally *tally, const struct gauge *gauge, const struct figures *figures);
/* Puts "runs", "shares" and "metrics" into `arm`. */
void tally_describe(const struct tally *tally, const struct gauge *gauge, json_t *arm);

/* json_put for a key that a user typed, which may not be UTF-8. */
void json_put_as_text(json_t *object, const char *key, json_t *value);
