#include "sim/result/expectation.h"
#include "sim/result/explain.h"

#include <string.h>

enum { VIOLATIONS_SHOWN = 5, PROFILES_SHOWN = 4 };

static struct label duration_at(const json_t *object, const char *path)
{
    return label_duration(json_time_at(object, path));
}

static double length_of(const json_t *summary, const char *list)
{
    const json_t *full = json_object_get(json_object_get(summary, "cut"), list);
    return full ? json_number_value(full) : (double)json_array_size(json_object_get(summary, list));
}

static void add_count(struct text *text, double count, const char *noun)
{
    if (count > 0) text_add(text, ", %.0f %s%s", count, noun, plural((uint64_t)count));
}

static void add_outcome(struct text *text, const json_t *summary)
{
    const double updates = json_number_at(summary, "updates");
    text_add(text, "outcome    %s at %s, after %.0f update%s", json_text_at(summary, "outcome"),
             label_time(json_time_at(summary, "time")).text, updates, plural((uint64_t)updates));
    add_count(text, length_of(summary, "barrier_timeouts"), "barrier timeout");
    add_count(text, length_of(summary, "heartbeat_timeouts"), "heartbeat timeout");
    add_count(text, length_of(summary, "barrier_warnings"), "barrier warning");
    add_count(text, json_number_at(summary, "evictions"), "eviction");
    add_count(text, json_number_at(summary, "restarts"), "restart");
    add_count(text, json_number_at(summary, "rollbacks"), "rollback");
    text_add(text, "\n");
}

static void add_loss(struct text *text, const json_t *summary)
{
    if (!json_is_number(json_object_get(summary, "loss"))) return;
    text_add(text, "loss       %.6g", json_number_at(summary, "loss"));
    if (json_is_number(summary_find(summary, "convergence.first_loss")))
        text_add(text, ", from %.4g", json_number_at(summary, "convergence.first_loss"));
    if (json_object_get(summary, "accuracy"))
        text_add(text, "; accuracy %.2f%%", 100 * json_number_at(summary, "accuracy"));
    if (json_object_get(summary, "test_loss"))
        text_add(text, "; test loss %.6g", json_number_at(summary, "test_loss"));
    if (json_object_get(summary, "test_accuracy"))
        text_add(text, ", test accuracy %.2f%%", 100 * json_number_at(summary, "test_accuracy"));
    text_add(text, "\n");
}

static void add_steps(struct text *text, const json_t *summary)
{
    if (json_number_at(summary, "updates") < 2) return;
    text_add(
        text, "step time  mean %s, p99 %s, max %s", duration_at(summary, "step_time.mean").text,
        duration_at(summary, "step_time.p99").text, duration_at(summary, "step_time.max").text);
    if (json_number_at(summary, "staleness.max") > 0)
        text_add(text, "; staleness mean %.3g, max %.0f", json_number_at(summary, "staleness.mean"),
                 json_number_at(summary, "staleness.max"));
    text_add(text, "\n");
}

static void add_gradients(struct text *text, const json_t *summary)
{
    static const char *const fates[][2] = {{"discarded", "discarded"},
                                           {"lost", "lost"},
                                           {"rolled_back", "rolled back"},
                                           {"pending", "pending"},
                                           {"cancelled", "cancelled"}};
    const json_t *gradients = json_object_get(summary, "gradients");
    const double applied = json_number_at(gradients, "applied");
    if (applied == json_number_at(gradients, "computed") &&
        json_number_at(gradients, "cancelled") == 0)
        return;
    text_add(text, "gradients  %.0f applied", applied);
    for (size_t i = 0; i < COUNT_OF(fates); i++)
        if (json_number_at(gradients, fates[i][0]) > 0)
            text_add(text, ", %.0f %s", json_number_at(gradients, fates[i][0]), fates[i][1]);
    text_add(text, "\n");
}

static void add_time_split(struct text *text, const json_t *summary)
{
    static const char *const uses[] = {"saving", "detecting", "restarting", "redone"};
    const json_t *split = json_object_get(summary, "time_split");
    if (json_time_at(split, "useful") == json_time_at(summary, "time")) return;
    text_add(text, "time       %s useful", duration_at(split, "useful").text);
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        if (json_time_at(split, uses[i]) > 0)
            text_add(text, ", %s %s", duration_at(split, uses[i]).text, uses[i]);
    const double undone = json_number_at(summary, "updates_rolled_back");
    if (undone > 0) text_add(text, " (%.0f update%s)", undone, plural((uint64_t)undone));
    text_add(text, "\n");
}

static void add_bottleneck(struct text *text, const json_t *summary)
{
    /* The kind, then the words for it with a node and without. */
    static const char *const phrases[][3] = {
        {"compute", NULL, "compute: trainers computed for"},
        {"server", "'s own work, which took", NULL},
        {"heter", "'s compute, which took", NULL},
        {"bandwidth", "'s link, which was busy for", NULL},
        {"straggler", ", most often last: the barrier stood waiting for",
         "uneven step times: the barrier stood waiting for"},
        {"latency", NULL, "the network's round trips, which took"},
        {"waiting", NULL, "waiting for other trainers or the barrier, which took"},
        {"messages", NULL, "waiting for lost or delayed messages, which took"},
        {"failures", "'s absence, which took", "failures: detecting, restarting and redoing took"},
        {"checkpoints", NULL, "saving checkpoints, which took"},
    };
    const char *node = json_text_at(summary, "bottleneck.node");
    if (strcmp(json_text_at(summary, "outcome"), "completed") != 0 &&
        strcmp(json_text_at(summary, "outcome"), "stopped") != 0)
        return;
    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        const char *phrase = phrases[i][*node ? 1 : 2];
        if (phrase && strcmp(phrases[i][0], json_text_at(summary, "bottleneck.kind")) == 0)
            text_add(text, "bottleneck %s%s %.0f%% of the time\n", node, phrase,
                     100 * json_number_at(summary, "bottleneck.share"));
    }
}

static void add_profiles(struct text *text, const json_t *summary)
{
    const json_t *profiles = json_object_get(summary, "heter_profile");
    for (size_t i = 0; i < MIN(json_array_size(profiles), PROFILES_SHOWN); i++) {
        const json_t *profile = json_array_get(profiles, i);
        text_add(text,
                 "profile    %s ran %.0f micro-batches in %s: %s computing, %s in its queue\n",
                 json_text_at(profile, "node"), json_number_at(profile, "micro_batches"),
                 duration_at(profile, "span").text, duration_at(profile, "computing").text,
                 duration_at(profile, "queued").text);
    }
}

void explain_results(struct text *text, const json_t *summary)
{
    if (*json_text_at(summary, "data.description"))
        text_add(text, "data       %s\n", json_text_at(summary, "data.description"));
    const json_t *traces = json_object_get(summary, "traces");
    for (size_t i = 0; i < json_array_size(traces); i++)
        text_add(text, "trace      %s\n", json_text_at(json_array_get(traces, i), "description"));
    add_outcome(text, summary);
    add_loss(text, summary);
    add_steps(text, summary);
    add_gradients(text, summary);
    add_time_split(text, summary);
    add_bottleneck(text, summary);
    add_profiles(text, summary);
}

void explain_violations(struct text *text, const json_t *summary)
{
    const json_t *violations = json_object_get(summary, "violations");
    for (size_t i = 0; i < MIN(json_array_size(violations), VIOLATIONS_SHOWN); i++) {
        const json_t *violation = json_array_get(violations, i);
        text_add(text, "violation  %s at %s: %s\n", json_text_at(violation, "invariant"),
                 label_time(json_time_at(violation, "time")).text,
                 json_text_at(violation, "message"));
    }
    if (length_of(summary, "violations") > VIOLATIONS_SHOWN)
        text_add(text, "violation  and %.0f more\n",
                 length_of(summary, "violations") - VIOLATIONS_SHOWN);
    const json_t *warnings = json_object_get(summary, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_is_string(json_array_get(warnings, i)))
            text_add(text, "warning    %s\n", json_string_value(json_array_get(warnings, i)));
}

void explain_expectation(struct text *text, const json_t *expectation)
{
    const json_t *found = json_object_get(expectation, "found");
    const char *key = json_text_at(expectation, "key");
    const bool held = json_is_true(json_object_get(expectation, "held"));
    text_add(text, "%s = %s", key, json_text_at(expectation, "expected"));
    char *shown = NULL;
    if (json_is_number(found))
        shown = text_format(json_is_integer(found) ? "%.0f" : "%.7g", json_number_value(found));
    else if (json_is_string(found))
        shown = text_copy(json_string_value(found));
    else
        shown = !found || json_is_null(found) ? text_copy("nothing")
                                              : json_dumps(found, JSON_ENCODE_ANY);
    if (!held || !text_equal(shown, json_text_at(expectation, "expected")))
        text_add(text, ", found %s", shown);
    free(shown);
    if (!held && json_is_false(json_object_get(expectation, "stated")) &&
        strncmp(key, "faults.", 7) == 0)
        text_add(text, ": the fault never fired, so the scenario did not test what it says");
}

void explain_expectations(struct text *text, const json_t *summary)
{
    const json_t *expectations = json_object_get(summary, "expectations");
    for (size_t i = 0; i < json_array_size(expectations); i++) {
        const json_t *expectation = json_array_get(expectations, i);
        const bool held = json_is_true(json_object_get(expectation, "held"));
        if (held && json_is_false(json_object_get(expectation, "stated"))) continue;
        text_add(text, held ? "held       " : "FAILED     ");
        explain_expectation(text, expectation);
        text_add(text, "\n");
    }
}
