/* Where the nodes' time went: every node of a small cluster; of a large one, each role's mean and
 * the nodes that stand out. */
#include "tools/psim/report/report.h"

#include <string.h>

enum { NODES_LISTED = 24, ACTIVITIES = 4 };

/* The ways to stand out. */
enum measure { COMPUTING, TRANSFERRING, WAITING, DOWN, KEPT_WAITING, MEASURES };

struct times {
    double of[MEASURES];
};

static struct times times_of(const struct node_row *row)
{
    return (struct times){
        {row->computing, row->transferring, row->waiting, row->down, row->kept_waiting}};
}

static void add_row(json_t *list, json_t *name, struct times times, uint32_t nodes)
{
    json_t *spent = json_array();
    for (size_t i = 0; i < ACTIVITIES; i++) json_array_append_new(spent, json_figure(times.of[i]));
    json_array_append_new(list, json_pack("{so so so so}", "name", name, "spent", spent,
                                          "keptWaiting", json_figure(times.of[KEPT_WAITING]),
                                          "nodes", json_count(nodes)));
}

static bool is_diagnosed(const struct record *record, const struct node_row *row)
{
    const struct result *result = record->result;
    if (!result) return false;
    const uint32_t cause = result->diagnosis.count > 0 ? result_root_cause(result)->node : NO_NODE;
    const uint32_t missing = result->missing.count > 0 ? result->missing.items[0] : NO_NODE;
    return strcmp(node_label(&record->cluster, cause).text, row->node) == 0 ||
           strcmp(node_label(&record->cluster, missing).text, row->node) == 0;
}

static void add_role(json_t *list, const struct record *record, const struct node_row *rows,
                     uint32_t count, enum role role)
{
    struct times mean = {0};
    uint32_t leaders[MEASURES] = {0};
    for (uint32_t i = 0; i < count; i++)
        for (size_t m = 0; m < MEASURES; m++) {
            mean.of[m] += times_of(&rows[i]).of[m] / count;
            if (times_of(&rows[i]).of[m] > times_of(&rows[leaders[m]]).of[m]) leaders[m] = i;
        }
    const bool lists_all = cluster_size(&record->cluster) <= NODES_LISTED || count <= MEASURES;
    if (!lists_all) add_row(list, json_string(ROLES[role].one), mean, count);
    for (uint32_t i = 0; i < count; i++) {
        bool is_listed = lists_all || is_diagnosed(record, &rows[i]);
        for (size_t m = 0; m < MEASURES; m++)
            is_listed |= leaders[m] == i && times_of(&rows[i]).of[m] > 1.01 * mean.of[m];
        if (is_listed) add_row(list, json_text(rows[i].node), times_of(&rows[i]), 1);
    }
}

json_t *report_nodes(struct record *record)
{
    const struct cluster *cluster = &record->cluster;
    if (record->row_counts[TABLE_NODES] != cluster_size(cluster)) return json_array();
    struct node_row *rows = record_read_table(record, TABLE_NODES);
    if (!rows) return NULL;
    json_t *list = json_array();
    for (enum role role = 0; role < ROLE_COUNT; role++)
        add_role(list, record, rows + cluster_node(cluster, role, 0), cluster_count(cluster, role),
                 role);
    free(rows);
    return list;
}
