#include "sim/result/judgement.h"

#include "sim/result/expectation.h"
#include "sim/result/json.h"

#include <ctype.h>
#include <string.h>

static bool is_expectation(const struct document *document, const struct entry *entry)
{
    return strcmp(document->sections.items[entry->section].type, "expect") == 0;
}

struct judgement_needs judgement_needs(const struct scenario *scenario)
{
    struct judgement_needs needs = {0};
    for (size_t i = 0; i < scenario->document->entries.count; i++) {
        const struct entry *entry = &scenario->document->entries.items[i];
        if (!is_expectation(scenario->document, entry)) continue;
        needs.loss |= strstr(entry->key, "loss") || strstr(entry->key, "accuracy");
        needs.snapshots |= strstr(entry->key, "convergence") != NULL;
        needs.fault_free_run |= strcmp(entry->key, "same_parameters_as") == 0;
    }
    return needs;
}

static json_t *judge_missing(const struct run *run, const char *claim)
{
    const struct cluster *cluster = &run->plan->job.cluster;
    const struct node_set *found = &run->observer->incidents.first_missing;
    struct node_set expected = {0};
    struct text why = {0};
    node_set_parse(claim, cluster, &expected, &why); /* "none" leaves it empty. */
    bool held = expected.count == found->count;
    FOR_EACH_NODE(node, &expected) held &= node_set_has(found, node);
    node_set_free(&expected);
    free(why.items);
    return expectation_result("missing", claim, json_owned_text(node_set_print(found, cluster, 6)),
                              held);
}

static json_t *judge_twin(const struct run *run, const struct run *fault_free, const char *claim)
{
    const bool held = run->observer->parameters_digest == fault_free->observer->parameters_digest;
    return expectation_result("same_parameters_as", claim,
                              json_string(held ? "fault_free" : "other parameters"), held);
}

static json_t *judge(const struct run *run, const struct run *fault_free, const struct entry *entry)
{
    if (strcmp(entry->key, "same_parameters_as") == 0)
        return judge_twin(run, fault_free, entry->value);
    if (strcmp(entry->key, "missing") == 0 &&
        (isalpha((unsigned char)entry->value[0]) || entry->value[0] == '*'))
        return judge_missing(run, entry->value);
    return expectation_judge(run->summary, entry->key, entry->value);
}

static bool add(json_t *results, json_t *result, bool is_stated)
{
    json_put(result, "stated", json_boolean(is_stated));
    json_array_append_new(results, result);
    return json_is_true(json_object_get(result, "held"));
}

/* If a fault that was sure to come did not, the scenario does not test what it says. */
static bool all_faults_fired(const struct scenario *scenario, const json_t *summary,
                             json_t *results)
{
    const bool has_completed = strcmp(json_text_at(summary, "outcome"), "completed") == 0;
    bool all_fired = true;
    for (size_t i = 0; i < scenario->faults.count && has_completed; i++) {
        const struct fault *fault = &scenario->faults.items[i];
        const json_t *figures = json_array_get(json_object_get(summary, "faults"), i);
        const json_t *fired = json_object_get(figures, "fired");
        const bool is_certain =
            !fault->has_probability && !fault->every.recurs && fault->every.steps == 0;
        if (!is_certain || !json_is_integer(fired) || json_integer_value(fired) > 0) continue;
        char *key = text_format("faults.%s.fired", fault->name);
        if (!scenario_sets(scenario, "expect", key))
            all_fired &=
                add(results, expectation_result(key, "> 0", json_integer(0), false), false);
        free(key);
    }
    return all_fired;
}

/* `run` is NULL for a summary of something else than a run. */
static bool pass(const struct scenario *scenario, json_t *summary, const struct run *run,
                 const struct run *fault_free)
{
    static const char *const unstated[][2] = {{"outcome", "completed"}, {"violations", "0"}};
    const struct document *document = scenario->document;
    json_t *results = json_object_get(summary, "expectations");
    bool passed = true;
    for (size_t i = 0; i < document->entries.count; i++) {
        const struct entry *entry = &document->entries.items[i];
        if (!is_expectation(document, entry)) continue;
        passed &= add(results,
                      run ? judge(run, fault_free, entry)
                          : expectation_judge(summary, entry->key, entry->value),
                      true);
    }
    for (size_t i = 0; i < COUNT_OF(unstated); i++)
        if (json_object_get(summary, unstated[i][0]) &&
            !document_find(document, "expect", unstated[i][0]))
            passed &=
                add(results, expectation_judge(summary, unstated[i][0], unstated[i][1]), false);
    passed &= all_faults_fired(scenario, summary, results);
    json_put(summary, "passed", json_boolean(passed));
    return passed;
}

bool judgement_pass(struct run *run, const struct run *fault_free)
{
    return pass(run->plan->scenario, run->summary, run, fault_free);
}

bool judgement_pass_summary(const struct scenario *scenario, json_t *summary)
{
    return pass(scenario, summary, NULL, NULL);
}
