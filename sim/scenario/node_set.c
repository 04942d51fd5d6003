#include "sim/scenario/node_set.h"

#include "sim/scenario/quantity.h"

#include <stdio.h>
#include <string.h>

struct label node_label(const struct cluster *cluster, uint32_t node)
{
    struct label label = {"nobody"};
    if (link_is_uplink(node))
        snprintf(label.text, sizeof label.text, "rack:%u", node - FIRST_UPLINK);
    else if (node != NO_NODE)
        snprintf(label.text, sizeof label.text, "%s:%u", ROLES[cluster_role(cluster, node)].one,
                 cluster_index(cluster, node));
    return label;
}

static void append_range(struct node_set *set, struct node_range range)
{
    struct node_range *last =
        set->ranges.count > 0 ? &set->ranges.items[set->ranges.count - 1] : NULL;
    if (!last || range.first > last->last + 1) {
        VECTOR_PUSH(set->ranges, range);
        set->count += range.last - range.first + 1;
    } else if (range.last > last->last) {
        set->count += range.last - last->last;
        last->last = range.last;
    }
}

void node_set_append(struct node_set *set, uint32_t node)
{
    append_range(set, (struct node_range){node, node});
}

bool node_set_parse_indices(char *text, uint32_t count, uint64_t *first, uint64_t *last,
                            struct text *why)
{
    if (strcmp(text, "*") == 0) {
        *last = MAX(count, 1) - 1;
        return true;
    }
    char *rest = text;
    if (!parse_count(text_split(&rest, '-'), first, why)) return false;
    *last = *first;
    if (rest && !parse_count(text_trim(rest), last, why)) return false;
    return *first <= *last || refuse(why, "the range of nodes runs backwards");
}

static bool parse_range(char *text, const struct cluster *cluster, struct node_range *range,
                        struct text *why)
{
    if (strcmp(text, "*") == 0) {
        *range = (struct node_range){0, cluster_size(cluster) - 1};
        return true;
    }
    if (!strchr(text, ':'))
        return refuse(why, "'%.40s' is not a node, such as trainer:2, trainer:0-3 or server:*",
                      text);
    char *indices = text;
    int role = 0;
    const char *names[ROLE_COUNT + 1] = {0};
    for (size_t i = 0; i < ROLE_COUNT; i++) names[i] = ROLES[i].one;
    if (!parse_word(text_split(&indices, ':'), names, &role, why)) return false;
    const uint32_t count = cluster_count(cluster, (enum role)role);
    const char *name = ROLES[role].one;
    uint64_t first = 0;
    uint64_t last = 0;
    if (!indices || !node_set_parse_indices(text_trim(indices), count, &first, &last, why))
        return false;
    if (count == 0)
        return refuse(why, "%s:%s does not exist: the cluster has no %ss", name, text_trim(indices),
                      name);
    if (last >= count)
        return refuse(why, "%s:%llu does not exist: they count from 0, and the last is %s:%u", name,
                      (unsigned long long)last, name, count - 1);
    const uint32_t base = cluster_node(cluster, (enum role)role, 0);
    *range = (struct node_range){base + (uint32_t)first, base + (uint32_t)last};
    return true;
}

static int compare_ranges(const void *left, const void *right)
{
    const uint32_t a = ((const struct node_range *)left)->first;
    const uint32_t b = ((const struct node_range *)right)->first;
    return (a > b) - (a < b);
}

bool node_set_parse(const char *text, const struct cluster *cluster, struct node_set *set,
                    struct text *why)
{
    VECTOR(struct node_range) ranges = {0};
    char *copy = text_copy(text);
    bool parsed = true;
    char *rest = copy;
    do {
        VECTOR_PUSH(ranges, (struct node_range){0});
        parsed = parse_range(text_split(&rest, ','), cluster, &ranges.items[ranges.count - 1], why);
    } while (rest && parsed);
    *set = (struct node_set){0};
    qsort(ranges.items, ranges.count, sizeof *ranges.items, compare_ranges);
    for (size_t i = 0; i < ranges.count && parsed; i++) append_range(set, ranges.items[i]);
    free(ranges.items);
    free(copy);
    return parsed;
}

char *node_set_print(const struct node_set *set, const struct cluster *cluster, size_t most_ranges)
{
    if (set->count == 0) return text_copy("none");
    struct text text = {0};
    uint32_t shown = 0;
    for (size_t i = 0; i < MIN(set->ranges.count, most_ranges); i++) {
        const struct node_range range = set->ranges.items[i];
        for (uint32_t first = range.first; first <= range.last;) {
            const enum role role = cluster_role(cluster, first);
            const uint32_t role_end = cluster_node(cluster, role, cluster_count(cluster, role));
            const uint32_t last = MIN(range.last, role_end - 1);
            text_add(&text, "%s%s", shown > 0 ? ", " : "", node_label(cluster, first).text);
            if (last == first + 1) text_add(&text, ", %s", node_label(cluster, last).text);
            if (last > first + 1) text_add(&text, "-%u", cluster_index(cluster, last));
            shown += last - first + 1;
            first = last + 1;
        }
    }
    if (shown < set->count) text_add(&text, " and %u more", set->count - shown);
    return text_take(&text);
}

uint32_t node_set_next(const struct node_set *set, uint32_t from)
{
    size_t low = 0;
    for (size_t high = set->ranges.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (set->ranges.items[middle].last < from)
            low = middle + 1;
        else
            high = middle;
    }
    return low < set->ranges.count ? MAX(from, set->ranges.items[low].first) : NO_NODE;
}

void node_set_cut_off(struct node_set *set, uint32_t first)
{
    while (set->ranges.count > 0) {
        struct node_range *range = &set->ranges.items[set->ranges.count - 1];
        if (range->last < first) return;
        set->count -= range->last - MAX(range->first, first) + 1;
        range->last = first - 1;
        set->ranges.count -= range->first >= first;
    }
}

bool node_set_has(const struct node_set *set, uint32_t node)
{
    return node_set_next(set, node) == node;
}

bool node_set_has_role(const struct node_set *set, const struct cluster *cluster, enum role role)
{
    return node_set_next(set, cluster_node(cluster, role, 0)) <
           cluster_node(cluster, role, cluster_count(cluster, role));
}

void node_set_free(struct node_set *set)
{
    free(set->ranges.items);
    *set = (struct node_set){0};
}

static int compare_nodes(const void *left, const void *right)
{
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

struct node_set node_set_from_list(struct node_list *list)
{
    struct node_set set = {0};
    if (list->count > 0) qsort(list->items, list->count, sizeof *list->items, compare_nodes);
    for (size_t i = 0; i < list->count; i++)
        append_range(&set, (struct node_range){list->items[i], list->items[i]});
    free(list->items);
    *list = (struct node_list){0};
    return set;
}

struct node_set node_set_copy(const struct node_set *set, uint32_t most)
{
    struct node_set copy = {0};
    for (size_t i = 0; i < set->ranges.count && copy.count < most; i++) {
        struct node_range range = set->ranges.items[i];
        range.last = range.first + MIN(range.last - range.first, most - copy.count - 1);
        append_range(&copy, range);
    }
    return copy;
}
