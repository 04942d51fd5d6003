/* Where each node's time went. */
#include "sim/result/summary.h"

#include <string.h>

struct node_figures summary_node_figures(const struct observer *observer, uint32_t node)
{
    const struct cluster *cluster = &observer->plan->job.cluster;
    const struct activity *activity = &observer->activities.nodes[node];
    const int64_t *link_busy_ns = activities_history(&observer->activities, node)->link_busy_ns;
    struct node_figures figures = {.link_busy_ns = MAX(link_busy_ns[0], link_busy_ns[1]),
                                   .step = activity->step};
    for (size_t time_category = 0; time_category < CATEGORY_ABSENT; time_category++)
        figures.spent_ns[time_category] = MAX(0, activity->spent_ns[time_category]);
    const enum role role = cluster_role(cluster, node);
    if (role == ROLE_TRAINER) {
        gradient_ledger_count(&observer->gradients, node - cluster->servers, &figures.gradients);
        if (observer->audits_barrier)
            figures.kept_waiting_ns =
                observer->barrier.trainers[node - cluster->servers].kept_waiting_ns;
    }
    /* These wait on no transfer of their own, so their links tell how long they were at it. */
    if (role != ROLE_TRAINER || cluster->servers == 0) {
        const int64_t carrying_ns = MIN(figures.link_busy_ns, figures.spent_ns[CATEGORY_WAITING]);
        figures.spent_ns[CATEGORY_TRANSFERRING] += carrying_ns;
        figures.spent_ns[CATEGORY_WAITING] -= carrying_ns;
    }
    return figures;
}

static json_t *describe_node(const struct observer *observer, uint32_t node)
{
    static const char *const categories[CATEGORY_ABSENT] = {"computing", "transferring", "waiting",
                                                            "down"};
    const struct cluster *cluster = &observer->plan->job.cluster;
    const struct node_figures figures = summary_node_figures(observer, node);
    json_t *item = json_object();
    json_put(item, "node", json_node(cluster, node));
    json_put(item, "step", json_count(figures.step));
    for (size_t p = 0; p < CATEGORY_ABSENT; p++)
        json_put(item, categories[p], json_time(figures.spent_ns[p]));
    json_put(item, "link_busy", json_time(figures.link_busy_ns));
    if (cluster_role(cluster, node) == ROLE_HETER)
        json_put(
            item, "stopped",
            json_boolean(observer->statistics.heters[cluster_index(cluster, node)].has_stopped));
    if (cluster_role(cluster, node) != ROLE_TRAINER) return item;
    json_put(item, "kept_waiting", json_time(figures.kept_waiting_ns));
    json_put(item, "computed", json_count(figures.gradients.computed));
    json_put(item, "applied", json_count(figures.gradients.applied));
    json_put(item, "discarded", json_count(figures.gradients.discarded));
    json_put(item, "lost", json_count(figures.gradients.lost));
    return item;
}

static void add_heter_profile(json_t *summary, const struct observer *observer)
{
    const struct cluster *cluster = &observer->plan->job.cluster;
    if (observer->plan->job.heter.profile.first == 0) return;
    json_t *list = json_array();
    uint32_t count = 0;
    for (uint32_t h = 0; h < cluster->heters; h++) {
        const struct heter_profile *heter = &observer->statistics.heters[h];
        if (!heter->was_profiled || count++ >= SUMMARY_NODES_MAX) continue;
        json_array_append_new(
            list, json_pack("{so so so so so}", "node",
                            json_node(cluster, cluster_node(cluster, ROLE_HETER, h)),
                            "micro_batches", json_integer(heter->figures[PROFILE_MICRO_BATCHES]),
                            "computing", json_time(heter->figures[PROFILE_COMPUTING]), "queued",
                            json_time(heter->figures[PROFILE_QUEUED]), "span",
                            json_time(heter->figures[PROFILE_SPAN])));
    }
    summary_put_list(summary, "heter_profile", list, count);
}

/* Beyond the first few, the list holds those that [expect] names. */
static void add_expected_nodes(json_t *list, const struct observer *observer)
{
    const struct document *document = observer->plan->scenario->document;
    struct id_map is_listed = {0};
    for (size_t i = 0; i < document->entries.count; i++) {
        const char *key = document->entries.items[i].key;
        if (strncmp(key, "nodes.", 6) != 0) continue;
        char *name = text_copy_part(key + 6, strcspn(key + 6, "."));
        struct node_set named = {0};
        struct text why = {0};
        if (node_set_parse(name, &observer->plan->job.cluster, &named, &why) && named.count == 1) {
            const uint32_t node = node_set_next(&named, 0);
            if (node >= SUMMARY_NODES_MAX && ++*id_map_at(&is_listed, node) == 1)
                json_array_append_new(list, describe_node(observer, node));
        }
        node_set_free(&named);
        free(why.items);
        free(name);
    }
    id_map_free(&is_listed);
}

void summary_add_nodes(json_t *summary, const struct observer *observer)
{
    const uint32_t nodes = cluster_size(&observer->plan->job.cluster);
    json_t *list = json_array();
    for (uint32_t node = 0; node < MIN(nodes, SUMMARY_NODES_MAX); node++)
        json_array_append_new(list, describe_node(observer, node));
    if (nodes > SUMMARY_NODES_MAX) add_expected_nodes(list, observer);
    summary_put_list(summary, "nodes", list, nodes);
    add_heter_profile(summary, observer);
}
