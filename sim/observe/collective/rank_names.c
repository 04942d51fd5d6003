#include "sim/observe/collective/rank_names.h"

enum { RANGES_SHOWN = 12 };

char *rank_names(const struct node_set *set, const struct cluster *cluster)
{
    if (set->count == 0 || cluster_role(cluster, set->ranges.items[0].first) != ROLE_TRAINER)
        return node_set_print(set, cluster, RANGES_SHOWN);
    struct text text = {0};
    uint32_t left = set->count;
    for (size_t i = 0; i < MIN(set->ranges.count, RANGES_SHOWN); i++) {
        const struct node_range range = set->ranges.items[i];
        text_add(&text, i == 0 ? "trainer:%u" : ",%u", cluster_index(cluster, range.first));
        if (range.last > range.first) text_add(&text, "-%u", cluster_index(cluster, range.last));
        left -= range.last - range.first + 1;
    }
    if (left > 0) text_add(&text, " and %u more", left);
    return text_take(&text);
}
