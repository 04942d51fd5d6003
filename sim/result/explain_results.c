#include "sim/result/explain.h"

#include "src/base/duration.h"

#include <inttypes.h>
#include <string.h>

enum { VIOLATIONS_SHOWN = 5, PROFILES_SHOWN = 4, COSTS_SHOWN = 4 };
static const double LEAST_SHARE_SHOWN = 0.01;

static void add_count(struct text *text, int64_t count, const char *noun)
{
    if (count > 0) text_add(text, ", %" PRId64 " %s%s", count, noun, plural((uint64_t)count));
}

static void add_outcome(struct text *text, const struct result *result)
{
    text_add(text, "outcome    %s",
             result->outcome == NO_WORD ? "unknown" : OUTCOME_NAMES[result->outcome]);
    if (result->time_ns != NEVER) text_add(text, " at %s", label_time(result->time_ns).text);
    if (result->updates != NO_COUNT)
        text_add(text, ", after %" PRId64 " update%s", result->updates,
                 plural((uint64_t)result->updates));
    add_count(text, RESULT_LENGTH(result, barrier_timeouts), "barrier timeout");
    add_count(text, RESULT_LENGTH(result, heartbeat_timeouts), "heartbeat timeout");
    add_count(text, RESULT_LENGTH(result, barrier_warnings), "barrier warning");
    add_count(text, result->evictions, "eviction");
    add_count(text, result->restarts, "restart");
    add_count(text, result->failovers, "failover");
    add_count(text, result->rollbacks, "rollback");
    text_add(text, "\n");
}

static void add_loss(struct text *text, const struct result *result)
{
    if (!isfinite(result->loss)) return;
    text_add(text, "loss       %.6g", result->loss);
    if (result->convergence && isfinite(result->convergence->first_loss))
        text_add(text, ", from %.4g", result->convergence->first_loss);
    if (isfinite(result->accuracy)) text_add(text, "; accuracy %.2f%%", 100 * result->accuracy);
    if (isfinite(result->test_loss)) text_add(text, "; test loss %.6g", result->test_loss);
    if (isfinite(result->test_accuracy))
        text_add(text, ", test accuracy %.2f%%", 100 * result->test_accuracy);
    text_add(text, "\n");
}

static void add_steps(struct text *text, const struct result *result)
{
    const struct step_times *steps = result->step_time;
    if (!steps || result->updates < 2) return;
    const int64_t mean_ns = time_from_double(steps->mean * (double)SECOND);
    const int64_t unit_ns = duration_unit(mean_ns);
    text_add(text, "step time  mean %s, p99 %s, max %s", label_duration_in(mean_ns, unit_ns).text,
             label_duration_in(steps->p99_ns, unit_ns).text,
             label_duration_in(steps->max_ns, unit_ns).text);
    if (result->staleness && result->staleness->max > 0)
        text_add(text, "; staleness mean %.3g, max %" PRId64, result->staleness->mean,
                 result->staleness->max);
    text_add(text, "\n");
}

static void add_fate(struct text *text, int64_t count, const char *fate)
{
    if (count > 0) text_add(text, ", %" PRId64 " %s", count, fate);
}

static void add_gradients(struct text *text, const struct gradient_counts *gradients)
{
    if (!gradients || (gradients->applied == gradients->computed && gradients->cancelled == 0))
        return;
    text_add(text, "gradients  %" PRId64 " applied", gradients->applied);
    add_fate(text, gradients->discarded, "discarded");
    add_fate(text, gradients->lost, "lost");
    add_fate(text, gradients->rolled_back, "rolled back");
    add_fate(text, gradients->pending, "pending");
    add_fate(text, gradients->cancelled, "cancelled");
    text_add(text, "\n");
}

static void add_use(struct text *text, int64_t ns, int64_t unit_ns, const char *use)
{
    if (ns > 0 && ns != NEVER) text_add(text, ", %s %s", label_duration_in(ns, unit_ns).text, use);
}

static void add_time_split(struct text *text, const struct result *result)
{
    const struct time_uses *split = result->time_split;
    if (!split || split->useful_ns == result->time_ns) return;
    const int64_t unit_ns = duration_unit(result->time_ns);
    text_add(text, "time       %s useful", label_duration_in(split->useful_ns, unit_ns).text);
    add_use(text, split->stalled_ns, unit_ns, "stalled");
    add_use(text, split->saving_ns, unit_ns, "saving");
    add_use(text, split->detecting_ns, unit_ns, "detecting");
    add_use(text, split->restarting_ns, unit_ns, "restarting");
    add_use(text, split->redone_ns, unit_ns, "redone");
    const int64_t undone = result->updates_rolled_back;
    if (undone > 0) text_add(text, " (%" PRId64 " update%s)", undone, plural((uint64_t)undone));
    text_add(text, "\n");
}

static void add_goodput(struct text *text, const struct result *result)
{
    if (!isfinite(result->goodput)) return;
    text_add(text, "goodput    %s", label_share(result->goodput).text);
    if (isfinite(result->samples_per_second))
        text_add(text, result->samples_per_second < 1000 ? ", %.4g samples/s" : ", %.0f samples/s",
                 result->samples_per_second);
    for (size_t i = 0; i < MIN(result->costs.count, COSTS_SHOWN); i++) {
        const struct cost_entry *cost = &result->costs.items[i];
        if (cost->share < LEAST_SHARE_SHOWN || !cost->what) break;
        const bool is_fault = cost_fault_name(cost->what) != NULL;
        text_add(text, "%s%s%s%s %s", i == 0 ? "; lost to " : ", ", is_fault ? "[" : "", cost->what,
                 is_fault ? "]" : "", label_share(cost->share).text);
    }
    text_add(text, "\n");
}

static size_t count_costly_faults(const struct result *result)
{
    size_t count = 0;
    for (size_t i = 0; i < result->costs.count; i++) {
        const struct cost_entry *cost = &result->costs.items[i];
        count += cost->share >= LEAST_SHARE_SHOWN && cost->what && cost_fault_name(cost->what);
    }
    return count;
}

static void add_bottleneck(struct text *text, const struct result *result)
{
    static const struct {
        const char *after_node;
        const char *alone;
    } phrases[] = {
        [BOTTLENECK_COMPUTE] = {NULL, "compute: trainers computed for"},
        [BOTTLENECK_STRAGGLER] = {"'s longer steps, which took",
                                  "uneven step times: waiting for the slowest took"},
        [BOTTLENECK_SERVER] = {"'s own work, which took", NULL},
        [BOTTLENECK_HETER] = {"'s compute, which took", NULL},
        [BOTTLENECK_BANDWIDTH] = {"'s link: transfers took", NULL},
        [BOTTLENECK_LATENCY] = {NULL, "the network's round trips, which took"},
        [BOTTLENECK_WAITING] = {"'s late start, which took",
                                "waiting for other trainers, the barrier or a flush, which took"},
        [BOTTLENECK_MESSAGES] = {NULL, "waiting for lost or delayed messages, which took"},
        [BOTTLENECK_CHECKPOINTS] = {NULL, "saving checkpoints, which took"},
        [BOTTLENECK_FAILURES] = {"'s absence, which took",
                                 "failures: waiting for nodes and recovering took"},
    };
    ASSERT_ROWS(phrases, BOTTLENECK_KINDS);
    const struct bottleneck *bottleneck = result->bottleneck;
    const bool has_run_its_course =
        result->outcome == OUTCOME_COMPLETED || result->outcome == OUTCOME_STOPPED;
    if (!bottleneck || bottleneck->kind == NO_WORD || !has_run_its_course) return;
    const bool has_node = bottleneck->node != NO_NODE;
    const char *phrase =
        has_node ? phrases[bottleneck->kind].after_node : phrases[bottleneck->kind].alone;
    if (link_is_uplink(bottleneck->node)) phrase = "'s uplink: transfers took";
    /* The share is of all faults, and the node is that of the costliest. */
    if (bottleneck->kind == BOTTLENECK_FAILURES && has_node && count_costly_faults(result) > 1)
        phrase = "'s absence and other failures, which together took";
    if (bottleneck->kind == BOTTLENECK_STRAGGLER && !has_node && result->costs.count > 0 &&
        cost_fault_name(result->costs.items[0].what))
        phrase = "slowed steps, which took";
    if (!phrase) return;
    text_add(text, "bottleneck %s%s %.0f%% of the time",
             has_node ? node_label(&result->cluster, bottleneck->node).text : "", phrase,
             100 * bottleneck->share);
    if (has_node && bottleneck->alike > 0)
        text_add(text, "; the same holds for %" PRId64 " more", bottleneck->alike);
    text_add(text, "\n");
}

static void add_profiles(struct text *text, const struct result *result)
{
    for (size_t i = 0; i < MIN(result->heter_profile.count, PROFILES_SHOWN); i++) {
        const struct profile_entry *profile = &result->heter_profile.items[i];
        const int64_t unit_ns = duration_unit(profile->span_ns);
        text_add(text,
                 "profile    %s ran %" PRId64
                 " micro-batches in %s: %s computing, %s in its queue\n",
                 node_label(&result->cluster, profile->node).text, profile->micro_batches,
                 label_duration_in(profile->span_ns, unit_ns).text,
                 label_duration_in(profile->computing_ns, unit_ns).text,
                 label_duration_in(profile->queued_ns, unit_ns).text);
    }
}

void explain_results(struct text *text, const struct result *result)
{
    if (result->data) text_add(text, "data       %s\n", result->data->description);
    for (size_t i = 0; i < result->traces.count; i++)
        text_add(text, "trace      %s\n", result->traces.items[i].description);
    explain_files(text, result);
    add_outcome(text, result);
    add_loss(text, result);
    add_steps(text, result);
    add_gradients(text, result->gradients);
    add_time_split(text, result);
    add_goodput(text, result);
    (result->bottleneck && result->bottleneck->times_late > 0 ? explain_straggler
                                                              : add_bottleneck)(text, result);
    add_profiles(text, result);
}

void explain_violations(struct text *text, const struct result *result)
{
    for (size_t i = 0; i < MIN(result->violations.count, VIOLATIONS_SHOWN); i++) {
        const struct violation_entry *violation = &result->violations.items[i];
        text_add(text, "violation  %s at %s: %s\n", violation->invariant,
                 label_time(violation->time_ns).text, violation->message);
    }
    if (RESULT_LENGTH(result, violations) > VIOLATIONS_SHOWN)
        text_add(text, "violation  and %" PRId64 " more\n",
                 RESULT_LENGTH(result, violations) - VIOLATIONS_SHOWN);
    for (size_t i = 0; i < result->warnings.count; i++)
        if (result->warnings.items[i]) text_add(text, "warning    %s\n", result->warnings.items[i]);
}

static char *show(const json_t *found)
{
    if (json_is_number(found))
        return text_format(json_is_integer(found) ? "%.0f" : "%.7g", json_number_value(found));
    if (json_is_string(found)) return text_copy(json_string_value(found));
    return !found || json_is_null(found) ? text_copy("nothing")
                                         : json_dumps(found, JSON_ENCODE_ANY);
}

void explain_expectation(struct text *text, const struct expectation *expectation)
{
    if (!expectation->key || !expectation->expected) return;
    text_add(text, "%s = %s", expectation->key, expectation->expected);
    char *shown = show(expectation->found);
    if (!expectation->held || !text_equal(shown, expectation->expected))
        text_add(text, ", found %s", shown);
    free(shown);
    if (!expectation->held && !expectation->stated && strncmp(expectation->key, "faults.", 7) == 0)
        text_add(text, ": the fault never fired, so the scenario did not test what it says");
}

void explain_expectations(struct text *text, const struct result *result)
{
    for (size_t i = 0; i < result->expectations.count; i++) {
        const struct expectation *expectation = &result->expectations.items[i];
        if (expectation->held && !expectation->stated) continue;
        text_add(text, expectation->held ? "held       " : "FAILED     ");
        explain_expectation(text, expectation);
        text_add(text, "\n");
    }
}
