#include "sim/summary/judgement.h"

#include "sim/scenario/expectation.h"
#include "sim/summary/json.h"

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

/* A fault that was sure to come, and did not, means that the scenario does not test what it says.
 */
static bool all_faults_fired(const struct run *run, json_t *results)
{
    const struct scenario *scenario = run->plan->scenario;
    bool all_fired = true;
    for (size_t i = 0;
         i < scenario->faults.count && run->observer->verdict.outcome == OUTCOME_COMPLETED; i++) {
        const struct fault *fault = &scenario->faults.items[i];
        const bool is_certain =
            fault->probability == 1 && !fault->every.recurs && fault->every.steps == 0;
        if (!is_certain || run->observer->statistics.fired[i] > 0) continue;
        char *key = text_format("faults.%s.fired", fault->name);
        if (!scenario_sets(scenario, "expect", key))
            all_fired &=
                add(results, expectation_result(key, "> 0", json_integer(0), false), false);
        free(key);
    }
    return all_fired;
}

bool judgement_pass(struct run *run, const struct run *fault_free)
{
    static const char *const unstated[][2] = {{"outcome", "completed"}, {"violations", "0"}};
    const struct document *document = run->plan->scenario->document;
    json_t *results = json_object_get(run->summary, "expectations");
    bool passed = true;
    for (size_t i = 0; i < document->entries.count; i++)
        if (is_expectation(document, &document->entries.items[i]))
            passed &= add(results, judge(run, fault_free, &document->entries.items[i]), true);
    for (size_t i = 0; i < COUNT_OF(unstated); i++)
        if (!document_find(document, "expect", unstated[i][0]))
            passed &= add(results, expectation_judge(run->summary, unstated[i][0], unstated[i][1]),
                          false);
    passed &= all_faults_fired(run, results);
    json_put(run->summary, "passed", json_boolean(passed));
    return passed;
}
