#include "tools/psim/sweep/figures.h"

#include "sim/fields/json.h"
#include "sim/result/expectation.h"
#include "src/base/duration.h"
#include "tools/psim/cli/interrupt.h"

#include <math.h>
#include <string.h>

struct heading {
    const char *name;
    const char *label;
    const char *unit;
};

static const struct heading BUILT_IN[METRICS_BUILT_IN] = {
    [METRIC_TIME] = {"time", "time", "s"},
    [METRIC_GOODPUT] = {"goodput", "goodput", ""},
    [METRIC_SAMPLES] = {"samples_per_second", "samples/s", ""},
    [METRIC_STEP_TIME] = {"step_time", "step time", "s"},
    [METRIC_TIMEOUTS] = {"timeouts_per_step", "timeouts/step", ""},
    [METRIC_LOSS] = {"loss", "loss", ""},
    [METRIC_TIME_TO_TARGET] = {"time_to_target", "time to target", "s"},
    [METRIC_DISCARDED] = {"discarded", "discarded", ""},
};

static size_t metric_count(const struct gauge *gauge)
{
    return METRICS_BUILT_IN + gauge->extra_count;
}

static struct heading heading_of(const struct gauge *gauge, size_t metric)
{
    if (metric < METRICS_BUILT_IN) return BUILT_IN[metric];
    const char *path = gauge->extras[metric - METRICS_BUILT_IN];
    return (struct heading){path, path, ""};
}

static bool has_target(const struct gauge *gauge)
{
    return !isnan(gauge->target_loss);
}

static bool is_shown(const struct gauge *gauge, size_t metric)
{
    return metric != METRIC_TIME_TO_TARGET || has_target(gauge);
}

struct target_watch {
    struct listener listener;
    double loss;
    double reached_at; /* NaN until then. */
};

static void watch_snapshot(struct listener *listener, const struct snapshot *snapshot)
{
    struct target_watch *watch = OWNER(listener, struct target_watch, listener);
    if (isnan(watch->reached_at) && snapshot->loss <= watch->loss)
        watch->reached_at = time_seconds(snapshot->time_ns);
}

/* With those that a rollback undid, and the one that the job ended in. */
static double steps_begun(const struct run *run)
{
    const struct job *job = run->plan->job;
    const double updates =
        (double)(run->result->updates + MAX(0, run->result->updates_rolled_back));
    const bool moves_as_one = job_has_barrier(job) || job_has_ring(job);
    return (moves_as_one ? updates : updates / job->cluster.trainers) +
           (run->observer->verdict.outcome != OUTCOME_COMPLETED);
}

/* A collective job lists none, and its first is the incident. */
static double count_timeouts(const struct result *result)
{
    const bool has_one = result->incident && result->incident->kind == INCIDENT_TIMEOUT;
    return (double)MAX(RESULT_LENGTH(result, barrier_timeouts), has_one && !result->gradients);
}

struct figures gauge_run(const struct gauge *gauge, const struct plan *plan)
{
    struct target_watch watch = {{.snapshot = watch_snapshot}, gauge->target_loss, NAN};
    struct run_options options = {.ranks = RANKS_ALONE,
                                  .listeners = &watch.listener,
                                  .wants_loss = true,
                                  .wants_snapshots = has_target(gauge),
                                  .is_trial = gauge->extra_count == 0,
                                  .should_stop = interrupt_should_stop};
    for (size_t i = 0; i < gauge->extra_count; i++)
        options.wants_snapshots |= strstr(gauge->extras[i], "convergence") != NULL;
    struct run *run = run_plan(plan, &options);
    const struct result *result = run->result;
    const bool has_stepped = result->updates >= 2;
    struct figures figures = {
        .shares = 1U << result->outcome | (unsigned)run->result->passed << SHARE_PASSED |
                  (unsigned)(result->violations.count > 0) << SHARE_VIOLATED |
                  (unsigned)!isnan(watch.reached_at) << SHARE_REACHED_TARGET,
        .amounts = {[METRIC_TIME] = time_seconds(result->time_ns),
                    [METRIC_GOODPUT] = result->goodput,
                    [METRIC_SAMPLES] = result->samples_per_second,
                    [METRIC_STEP_TIME] = has_stepped ? result->step_time->mean : NAN,
                    [METRIC_TIMEOUTS] = count_timeouts(result),
                    [METRIC_LOSS] = isfinite(result->loss) ? result->loss : NAN,
                    [METRIC_TIME_TO_TARGET] = watch.reached_at,
                    [METRIC_DISCARDED] =
                        result->gradients ? (double)result->gradients->discarded : NAN},
        .steps = steps_begun(run)};
    for (size_t i = 0; i < gauge->extra_count; i++)
        figures.amounts[METRICS_BUILT_IN + i] =
            expectation_figure(result_value(result), gauge->extras[i]);
    run_destroy(run);
    return figures;
}

json_t *gauge_describe(const struct gauge *gauge)
{
    json_t *list = json_array();
    for (size_t metric = 0; metric < metric_count(gauge); metric++) {
        const struct heading heading = heading_of(gauge, metric);
        if (is_shown(gauge, metric))
            json_array_append_new(list,
                                  json_pack("{so so ss}", "name", json_text(heading.name), "label",
                                            json_text(heading.label), "unit", heading.unit));
    }
    return list;
}

bool gauge_has_metric(const struct gauge *gauge, const char *name)
{
    for (size_t metric = 0; metric < metric_count(gauge); metric++)
        if (strcmp(heading_of(gauge, metric).name, name) == 0) return true;
    return false;
}

void tally_add(struct tally *tally, const struct gauge *gauge, const struct figures *figures)
{
    tally->runs++;
    for (size_t share = 0; share < SHARES; share++)
        tally->hits[share] += figures->shares >> share & 1;
    /* Runs that a timeout ends are short, so the mean of their own rates would be far too high. */
    for (size_t metric = 0; metric < metric_count(gauge); metric++)
        if (!isnan(figures->amounts[metric]))
            sample_add(&tally->samples[metric], figures->amounts[metric],
                       metric == METRIC_TIMEOUTS ? figures->steps : 1);
}

void json_put_as_text(json_t *object, const char *key, json_t *value)
{
    json_t *valid = json_text(key);
    json_put(object, json_string_value(valid), value);
    json_decref(valid);
}

static const char *share_name(enum share share)
{
    static const char *const names[] = {[SHARE_PASSED] = "passed",
                                        [SHARE_VIOLATED] = "violated",
                                        [SHARE_REACHED_TARGET] = "reached_target"};
    return names[share] ? names[share] : OUTCOME_NAMES[share];
}

static json_t *describe(const char *count_name, uint64_t count, const char *estimate_name,
                        struct interval interval)
{
    return json_pack("{so so so so}", count_name, json_count(count), estimate_name,
                     json_figure(interval.estimate), "low", json_figure(interval.low), "high",
                     json_figure(interval.high));
}

void tally_describe(const struct tally *tally, const struct gauge *gauge, json_t *arm)
{
    json_t *shares = json_object();
    for (enum share share = 0; share < SHARES; share++)
        if (share != (enum share)OUTCOME_OPEN &&
            (share != SHARE_REACHED_TARGET || has_target(gauge)))
            json_put(shares, share_name(share),
                     describe("count", tally->hits[share], "share",
                              share_of(tally->hits[share], tally->runs)));
    json_t *metrics = json_object();
    for (size_t metric = 0; metric < metric_count(gauge); metric++) {
        const struct sample *sample = &tally->samples[metric];
        if (is_shown(gauge, metric))
            json_put_as_text(metrics, heading_of(gauge, metric).name,
                             describe("runs", sample->count, "mean", sample_ratio(sample)));
    }
    json_put(arm, "runs", json_count(tally->runs));
    json_put(arm, "shares", shares);
    json_put(arm, "metrics", metrics);
}
