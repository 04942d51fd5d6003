#include "sim/result/judgement.h"

#include "sim/result/expectation.h"

#include <ctype.h>
#include <string.h>

static bool is_expectation(const struct document *document, const struct entry *entry)
{
    return strcmp(document->sections.items[entry->section].type, "expect") == 0;
}

static void note_named_node(const struct scenario *scenario, const char *path,
                            struct node_list *nodes)
{
    char *name = text_copy_part(path, strcspn(path, "."));
    struct node_set named = {0};
    struct text why = {0};
    if (node_set_parse(name, &scenario->job.cluster, &named, &why) && named.count == 1)
        VECTOR_PUSH(*nodes, node_set_next(&named, 0));
    node_set_free(&named);
    free(why.items);
    free(name);
}

struct judgement_needs judgement_needs(const struct scenario *scenario)
{
    struct judgement_needs needs = {0};
    struct node_list nodes = {0};
    for (size_t i = 0; i < scenario->document->entries.count; i++) {
        const struct entry *entry = &scenario->document->entries.items[i];
        if (!is_expectation(scenario->document, entry)) continue;
        needs.loss |= strstr(entry->key, "loss") || strstr(entry->key, "accuracy");
        needs.snapshots |= strstr(entry->key, "convergence") != NULL;
        needs.diagnosis |= strstr(entry->key, "diagnosis") || strstr(entry->key, "culprits") ||
                           strstr(entry->key, "incident") || strstr(entry->key, "cause");
        needs.fault_free_run |= strcmp(entry->key, "same_parameters_as") == 0;
        if (strncmp(entry->key, "nodes.", 6) == 0)
            note_named_node(scenario, entry->key + 6, &nodes);
    }
    needs.nodes = node_set_from_list(&nodes);
    return needs;
}

static struct expectation judge_nodes(const struct scenario *scenario, const struct node_set *found,
                                      const struct entry *entry)
{
    const struct cluster *cluster = &scenario->job.cluster;
    struct node_set expected = {0};
    struct text why = {0};
    racks_parse_nodes(scenario, entry->value, &expected, &why); /* "none" leaves it empty. */
    bool held = expected.count == found->count;
    FOR_EACH_NODE (node, &expected) held &= node_set_has(found, node);
    node_set_free(&expected);
    free(why.items);
    return expectation_make(entry->key, entry->value,
                            json_owned_text(node_set_print(found, cluster, 6)), held);
}

static struct expectation judge_culprits(const struct scenario *scenario,
                                         const struct judged *judged, const struct entry *entry)
{
    struct node_set culprits = {0};
    for (size_t i = 0; i < judged->result->culprits.count; i++)
        node_set_append(&culprits, judged->result->culprits.items[i]);
    const struct expectation expectation = judge_nodes(scenario, &culprits, entry);
    node_set_free(&culprits);
    return expectation;
}

static struct expectation judge_twin(const struct judged *judged, const struct entry *entry)
{
    const bool held =
        strcmp(judged->result->parameters_digest, judged->fault_free->parameters_digest) == 0;
    return expectation_make(entry->key, entry->value,
                            json_string(held ? "fault_free" : "other parameters"), held);
}

static struct expectation judge(const struct scenario *scenario, const struct judged *judged,
                                const struct entry *entry)
{
    const bool names_nodes = isalpha((unsigned char)entry->value[0]) || entry->value[0] == '*';
    if (judged->fault_free && strcmp(entry->key, "same_parameters_as") == 0)
        return judge_twin(judged, entry);
    if (judged->missing && names_nodes && strcmp(entry->key, "missing") == 0)
        return judge_nodes(scenario, judged->missing, entry);
    if (judged->result->culprits.items && names_nodes && strcmp(entry->key, "culprits") == 0)
        return judge_culprits(scenario, judged, entry);
    return expectation_judge(judged->whole, entry->key, entry->value);
}

static void add(struct result *result, struct expectation expectation, bool is_stated)
{
    expectation.stated = is_stated;
    VECTOR_PUSH(result->expectations, expectation);
    result->passed &= expectation.held;
}

/* If a fault that was sure to come did not, the scenario does not test what it says. */
static void expect_faults_to_fire(const struct scenario *scenario, struct result *result)
{
    for (size_t i = 0; i < scenario->faults.count; i++) {
        const struct fault *fault = &scenario->faults.items[i];
        const bool is_certain = !fault->has_probability && !fault->history &&
                                !fault->every.recurs && fault->every.steps == 0;
        if (!is_certain || result->faults.items[i].fired != 0) continue;
        char *key = text_format("faults.%s.fired", fault->name);
        if (!scenario_sets(scenario, "expect", key))
            add(result, expectation_make(key, "> 0", json_integer(0), false), false);
        free(key);
    }
}

void judgement_pass(const struct scenario *scenario, const struct judged *judged)
{
    static const char *const unstated[][2] = {{"outcome", "completed"}, {"violations", "0"}};
    const struct document *document = scenario->document;
    struct result *result = judged->result;
    result->passed = true;
    for (size_t i = 0; i < document->entries.count; i++)
        if (is_expectation(document, &document->entries.items[i]))
            add(result, judge(scenario, judged, &document->entries.items[i]), true);
    for (size_t i = 0; i < COUNT_OF(unstated); i++)
        if (value_find(judged->whole, unstated[i][0]).place &&
            !document_find(document, "expect", unstated[i][0]))
            add(result, expectation_judge(judged->whole, unstated[i][0], unstated[i][1]), false);
    if (result->outcome == OUTCOME_COMPLETED) expect_faults_to_fire(scenario, result);
}
