#include "tools/psim/explore/coverage.h"

#include "sim/fields/json.h"

void coverage_add(struct coverage *coverage, const struct trial_result *tried)
{
    coverage->runs++;
    coverage->outcomes[tried->outcome]++;
    for (size_t i = 0; i < FAULT_KINDS; i++) coverage->fired[i] += tried->fired[i];
    for (size_t i = 0; i < REACTIONS; i++) coverage->runs_with[i] += tried->reacted[i];
}

static json_t *named_counts(const char *const *names, const uint64_t *counts, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) json_put(object, names[i], json_count(counts[i]));
    return object;
}

void coverage_put(const struct coverage *coverage, json_t *report)
{
    static const char *const reactions[REACTIONS] = {"barrier_timeouts", "evictions", "restarts",
                                                     "rollbacks"};
    json_t *outcomes = json_object();
    for (enum outcome outcome = 0; outcome < OUTCOMES; outcome++)
        if (outcome != OUTCOME_OPEN)
            json_put(outcomes, OUTCOME_NAMES[outcome], json_count(coverage->outcomes[outcome]));
    json_put(report, "runs", json_count(coverage->runs));
    json_put(report, "outcomes", outcomes);
    json_put(report, "faults", named_counts(FAULT_NAMES, coverage->fired, FAULT_KINDS));
    /* Most scenarios cannot draw these. */
    for (size_t kind = 0; kind < FAULT_KINDS; kind++)
        if (coverage->fired[kind] == 0 &&
            (kind == FAULT_RESET || FAULT_TRAITS[kind].is_for_scripts))
            json_object_del(json_object_get(report, "faults"), FAULT_NAMES[kind]);
    json_put(report, "runs_with", named_counts(reactions, coverage->runs_with, REACTIONS));
}

static void explain_counts(struct text *text, const char *heading, json_t *counts)
{
    const char *separator = "";
    text_add(text, "%-11s", heading);
    for (void *at = json_object_iter(counts); at; at = json_object_iter_next(counts, at)) {
        const json_int_t count = json_integer_value(json_object_iter_value(at));
        if (count == 0) continue;
        text_add(text, "%s%s %lld", separator, json_object_iter_key(at), count);
        separator = ", ";
    }
    text_add(text, "%s\n", *separator ? "" : "none");
}

void coverage_explain(struct text *text, const json_t *report)
{
    text_add(text, "runs       %.0f\n", json_number_at(report, "runs"));
    explain_counts(text, "outcomes", json_object_get(report, "outcomes"));
    explain_counts(text, "faults", json_object_get(report, "faults"));
    explain_counts(text, "runs with", json_object_get(report, "runs_with"));
}
