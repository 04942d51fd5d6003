#include "sim/scenario/scenario.h"

#include "sim/scenario/quantity.h"

#include <math.h>
#include <string.h>

/* The manager, which comes last, shares no rack's fate. */
static uint32_t racked_nodes(const struct cluster *cluster)
{
    return cluster_node(cluster, ROLE_MANAGER, 0);
}

void racks_place(struct racks *racks, const struct cluster *cluster)
{
    if (racks->count < 2) return;
    racks->of_node = NEW_ARRAY(uint32_t, cluster_size(cluster));
    for (uint32_t node = 0; node < cluster_size(cluster); node++)
        racks->of_node[node] = (uint32_t)((uint64_t)cluster_index(cluster, node) * racks->count /
                                          cluster_count(cluster, cluster_role(cluster, node)));
    for (uint32_t shard = 0; shard < cluster->servers; shard++)
        for (uint32_t copy = 1; copy < cluster_copies(cluster); copy++)
            racks->of_node[cluster_copy(cluster, shard, copy)] =
                (racks->of_node[shard] + copy) % racks->count;
}

void racks_connect(struct scenario *scenario)
{
    struct racks *racks = &scenario->racks;
    if (!racks->of_node || (racks->uplink == 0 && racks->oversubscription == 0)) return;
    double *uplinks = NEW_ARRAY(double, racks->count);
    double *bandwidths = scenario_list_bandwidths(scenario);
    for (uint32_t node = 0; node < racked_nodes(&scenario->job.cluster); node++)
        uplinks[racks->of_node[node]] += bandwidths[node] > 0 ? bandwidths[node] : INFINITY;
    free(bandwidths);

    bool is_limited = false;
    for (uint32_t rack = 0; rack < racks->count; rack++) {
        if (racks->oversubscription == 0)
            uplinks[rack] = racks->uplink;
        else
            uplinks[rack] = isinf(uplinks[rack]) ? 0 : uplinks[rack] / racks->oversubscription;
        is_limited |= uplinks[rack] > 0;
    }
    if (is_limited)
        racks->uplinks = uplinks;
    else
        free(uplinks);
}

void racks_free(struct racks *racks)
{
    free(racks->of_node);
    free(racks->uplinks);
}

static bool add_racks(const struct scenario *scenario, char *indices, struct node_list *nodes,
                      struct text *why)
{
    const struct racks *racks = &scenario->racks;
    uint64_t first = 0;
    uint64_t last = 0;
    if (!node_set_parse_indices(indices, racks->count, &first, &last, why)) return false;
    if (last >= racks->count)
        return refuse(why, "rack:%llu does not exist: they count from 0, and [network] racks is %u",
                      (unsigned long long)last, racks->count);
    const size_t before = nodes->count;
    for (uint32_t node = 0; node < racked_nodes(&scenario->job.cluster); node++)
        if (racks_of(racks, node) >= first && racks_of(racks, node) <= last)
            VECTOR_PUSH(*nodes, node);
    return nodes->count > before ||
           refuse(why, "no node stands in rack:%llu", (unsigned long long)first);
}

bool racks_parse_nodes(const struct scenario *scenario, const char *text, struct node_set *set,
                       struct text *why)
{
    const struct cluster *cluster = &scenario->job.cluster;
    if (!strcasestr(text, "rack")) return node_set_parse(text, cluster, set, why);
    struct node_list nodes = {0};
    char *copy = text_copy(text);
    bool parsed = true;
    for (char *rest = copy; rest && parsed;) {
        char *item = text_split(&rest, ',');
        struct node_set named = {0};
        if (strncasecmp(item, "rack", 4) == 0 && item[4 + strspn(item + 4, " \t")] == ':')
            parsed = add_racks(scenario, text_trim(strchr(item, ':') + 1), &nodes, why);
        else
            parsed = node_set_parse(item, cluster, &named, why);
        FOR_EACH_NODE (node, &named) VECTOR_PUSH(nodes, node);
        node_set_free(&named);
    }
    free(copy);
    if (!parsed) nodes.count = 0;
    *set = node_set_from_list(&nodes);
    return parsed;
}

struct node_set racks_making_up(const struct racks *racks, const struct cluster *cluster,
                                const struct node_set *nodes)
{
    if (!racks->of_node) return (struct node_set){0};
    struct node_list touched = {0};
    FOR_EACH_NODE (node, nodes) VECTOR_PUSH(touched, racks->of_node[node]);
    struct node_set whole = node_set_from_list(&touched);
    uint32_t members = 0;
    for (uint32_t node = 0; node < racked_nodes(cluster); node++)
        members += node_set_has(&whole, racks->of_node[node]);
    if (members != nodes->count) node_set_free(&whole);
    return whole;
}
