#include "sim/result/result_builder.h"

#include "src/base/duration.h"

#include <inttypes.h>

struct cut_lists *result_cut_lists(struct result *result)
{
    if (!result->cut) result->cut = FIELDS_NEW(struct cut_lists, CUT_FIELDS);
    return result->cut;
}

void result_warn(struct result *result, char *words)
{
    VECTOR_PUSH(result->warnings, words);
}

void result_add_node(struct result *result, const struct observer *observer, uint32_t node)
{
    const struct cluster *cluster = &observer->description->cluster;
    const struct node_figures figures = observer_node_figures(observer, node);
    struct node_entry entry = {.is_heter = cluster_role(cluster, node) == ROLE_HETER};
    fields_clear(NODE_FIELDS, &entry);
    entry.node = node;
    entry.step = figures.step;
    entry.computing_ns = figures.spent_ns[CATEGORY_COMPUTING];
    entry.transferring_ns = figures.spent_ns[CATEGORY_TRANSFERRING];
    entry.waiting_ns = figures.spent_ns[CATEGORY_WAITING];
    entry.down_ns = figures.spent_ns[CATEGORY_DOWN];
    entry.link_busy_ns = figures.link_busy_ns;
    entry.stopped =
        entry.is_heter && observer->statistics.heters[cluster_index(cluster, node)].has_stopped;
    if (cluster_role(cluster, node) == ROLE_TRAINER) {
        entry.kept_waiting_ns = figures.kept_waiting_ns;
        entry.computed = figures.gradients.computed;
        entry.applied = figures.gradients.applied;
        entry.discarded = figures.gradients.discarded;
        entry.lost = figures.gradients.lost;
    }
    VECTOR_PUSH(result->nodes, entry);
}

static void add_faults(struct result *result, const struct observer *observer)
{
    for (size_t i = 0; i < observer->description->fault_count; i++) {
        const struct fault *fault = &observer->description->faults[i];
        VECTOR_PUSH(result->faults,
                    (struct fault_entry){text_copy(fault->name), (int)fault->kind, fault->line,
                                         (int64_t)observer->statistics.fired[i]});
    }
}

static void add_violations(struct result *result, const struct violations *violations)
{
    for (uint64_t i = 0; i < MIN(violations->count, VIOLATIONS_KEPT); i++) {
        const struct violation *violation = &violations->kept[i];
        VECTOR_PUSH(result->violations,
                    (struct violation_entry){text_copy(violation->invariant), violation->time_ns,
                                             text_copy(violation->message)});
    }
    RESULT_NOTE_CUT(result, violations, violations->count);
}

struct result *result_create(const struct observer *observer)
{
    const struct statistics *statistics = &observer->statistics;
    const struct histogram *steps = &statistics->step_time;
    struct result *result = result_new();
    result->cluster = observer->description->cluster;
    result->outcome = (int)observer->verdict.outcome;
    result->time_ns = observer->verdict.time_ns;
    result->digest = text_format("%016" PRIx64, observer->digest);
    result->parameters_digest = text_format("%016" PRIx64, observer->parameters_digest);
    result->updates = statistics->updates;
    result->restarts = (int64_t)statistics->restarts;
    result->step_time = RESULT_PART(struct step_times, histogram_mean(steps) / (double)SECOND,
                                    histogram_quantile(steps, 0.5), histogram_quantile(steps, 0.99),
                                    steps->largest);
    result_add_incidents(result, observer);
    add_faults(result, observer);
    add_violations(result, &observer->violations);

    const uint32_t nodes = cluster_size(&result->cluster);
    for (uint32_t node = 0; node < MIN(nodes, RESULT_NODES_MAX); node++)
        result_add_node(result, observer, node);
    RESULT_NOTE_CUT(result, nodes, nodes);
    return result;
}
