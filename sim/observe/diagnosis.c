#include "sim/observe/diagnosis.h"

#include <string.h>

static struct finding examine(const struct wait_search *search, uint32_t node)
{
    struct finding finding = search->graph->examine(search->graph, node);
    /* Of all whom it waits for, the chain names the one that it goes on with. */
    if (finding.meeting > 0) finding.waits_for = wait_search_next(search, node);
    return finding;
}

static void add_link(struct diagnosis *diagnosis, struct finding link)
{
    if (diagnosis->length == CHAIN_MAX) diagnosis->length--, diagnosis->skipped++;
    diagnosis->chain[diagnosis->length++] = link;
}

static void trace_chain(const struct wait_search *search, uint32_t start,
                        struct diagnosis *diagnosis)
{
    for (uint32_t node = start; node != NO_NODE; node = wait_search_next(search, node))
        add_link(diagnosis, examine(search, node));
}

static bool same_reason(const struct cause_group *group, const struct finding *first,
                        const struct finding *root)
{
    const bool is_own = first->node == root->node;
    return is_own == (group->first.node == group->root.node) &&
           (is_own || root->node == group->root.node) && root->state == group->root.state &&
           root->fault == group->root.fault && root->is_in_transit == group->root.is_in_transit;
}

static void add_to_group(struct diagnosis *diagnosis, const struct finding *first,
                         const struct finding *root)
{
    uint32_t at = 0;
    while (at < diagnosis->group_count && !same_reason(&diagnosis->groups[at], first, root)) at++;
    if (at == CAUSE_GROUPS_MAX) {
        struct cause_group *last = &diagnosis->groups[--at];
        const bool displaces = finding_is_deeper(root, &last->root);
        diagnosis->ungrouped += displaces ? last->nodes.count : 1;
        if (!displaces) return;
        node_set_free(&last->nodes);
        diagnosis->group_count--;
    }
    if (at == diagnosis->group_count) {
        for (diagnosis->group_count++;
             at > 0 && finding_is_deeper(root, &diagnosis->groups[at - 1].root); at--)
            diagnosis->groups[at] = diagnosis->groups[at - 1];
        diagnosis->groups[at] = (struct cause_group){.first = *first, .root = *root};
    }
    node_set_append(&diagnosis->groups[at].nodes, first->node);
}

/* Of causes that struck at one moment, the widest leads. */
static void break_ties(struct diagnosis *diagnosis)
{
    struct cause_group *groups = diagnosis->groups;
    for (uint32_t i = 1; i < diagnosis->group_count; i++) {
        if (finding_is_deeper(&groups[0].root, &groups[i].root) ||
            groups[i].nodes.count <= groups[0].nodes.count)
            continue;
        const struct cause_group wider = groups[i];
        groups[i] = groups[0];
        groups[0] = wider;
    }
}

/* Puts first a group whose root has this fault. False if there is none. */
static bool lead_with(struct diagnosis *diagnosis, uint16_t fault)
{
    struct cause_group *groups = diagnosis->groups;
    for (uint32_t i = 0; i < diagnosis->group_count; i++) {
        if (finding_fault(&groups[i].root) != fault) continue;
        const struct cause_group leader = groups[i];
        memmove(&groups[1], &groups[0], i * sizeof *groups);
        groups[0] = leader;
        return true;
    }
    return false;
}

static uint32_t culprit_of(const struct finding *root)
{
    /* One that is merely last in a link's queue is not to blame. */
    if (root->busy_link != NO_NODE && !link_is_uplink(root->busy_link)) return root->busy_link;
    return root->message_fault.fault > 0 ? root->message_fault.culprit : root->node;
}

static struct node_set list_culprits(const struct wait_search *search, const struct finding *beyond)
{
    struct node_list culprits = {0};
    FOR_EACH_NODE (node, &search->roots) {
        const struct finding root = examine(search, node);
        VECTOR_PUSH(culprits, culprit_of(&root));
    }
    if (beyond) VECTOR_PUSH(culprits, culprit_of(beyond));
    return node_set_from_list(&culprits);
}

struct diagnosis diagnose(const struct wait_graph *graph, const struct node_set *missing)
{
    struct wait_search search = wait_search_run(graph, missing);
    struct diagnosis diagnosis = {.has_cycle = search.has_cycle};
    FOR_EACH_NODE (node, missing) {
        const struct finding first = examine(&search, node);
        const struct finding root = examine(&search, wait_search_root(&search, node));
        add_to_group(&diagnosis, &first, &root);
    }
    break_ties(&diagnosis);
    const uint16_t known = finding_fault(&graph->cause);
    const bool is_beyond =
        known > 0 && !lead_with(&diagnosis, known) && graph->cause.bearing != BEARING_AWAITED;

    if (diagnosis.group_count > 0) trace_chain(&search, diagnosis.groups[0].first.node, &diagnosis);
    if (is_beyond) add_link(&diagnosis, graph->cause);
    /* To repeat a request is no wrong, and to count it twice is. */
    const bool is_culprit = is_beyond && graph->cause.bearing != BEARING_MISCOUNTED;
    diagnosis.culprits = list_culprits(&search, is_culprit ? &graph->cause : NULL);

    FOR_EACH_NODE (node, missing) {
        if (diagnosis.other_count == OTHERS_MAX) break;
        if (node != diagnosis.chain[0].node)
            diagnosis.others[diagnosis.other_count++] = examine(&search, node);
    }
    wait_search_free(&search);
    return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    for (uint32_t i = 0; i < diagnosis->group_count; i++)
        node_set_free(&diagnosis->groups[i].nodes);
    node_set_free(&diagnosis->culprits);
    *diagnosis = (struct diagnosis){0};
}
