#include "sim/observe/diagnosis.h"

/* Waits can form a circle, as when a ring's chunk is lost with no fault to show for it. */
static uint32_t longest_chain(const struct evidence *evidence)
{
    const struct job *job = &evidence->plan->job;
    return job->mode == MODE_ALLREDUCE ? cluster_size(&job->cluster) : 2 * CHAIN_MAX;
}

struct walk {
    const struct evidence *evidence;
    uint32_t first_awaited; /* By server:0, or NO_NODE. */
};

/* What the node that `finding` waits for is doing. False if `finding` is the root. */
static bool follow(const struct walk *walk, const struct finding *finding, uint32_t start,
                   struct finding *next)
{
    if (finding->waits_for == NO_NODE || finding->waits_for == start) return false;
    *next = evidence_about(walk->evidence, finding->waits_for);
    const bool is_idle =
        next->state == STATE_WAITING && next->waits_for == NO_NODE && next->fault == 0;
    const bool is_held = finding->request != MESSAGE_JOIN && finding->request != MESSAGE_PUSH;
    if (is_idle && next->node == COORDINATOR && is_held && walk->first_awaited != finding->node &&
        walk->first_awaited != start)
        next->waits_for = walk->first_awaited;
    /* A healthy node that has merely not answered yet explains nothing; one that never will does.
     */
    return !is_idle || next->waits_for != NO_NODE || next->restarted_by > 0 ||
           finding->request == MESSAGE_SEND_BARRIER || finding->request == MESSAGE_FETCH_BARRIER;
}

static void trace_chain(const struct walk *walk, uint32_t start, struct diagnosis *diagnosis)
{
    diagnosis->chain[0] = evidence_about(walk->evidence, start);
    diagnosis->length = 1;
    diagnosis->skipped = 0;
    struct finding next;
    while (diagnosis->length + diagnosis->skipped < longest_chain(walk->evidence) &&
           follow(walk, &diagnosis->chain[diagnosis->length - 1], start, &next)) {
        if (diagnosis->length == CHAIN_MAX) diagnosis->length--, diagnosis->skipped++;
        diagnosis->chain[diagnosis->length++] = next;
    }
}

static bool same_reason(const struct cause_group *group, const struct finding *first,
                        const struct finding *root)
{
    const bool is_own = first->node == root->node;
    return is_own == (group->first.node == group->root.node) &&
           (is_own || root->node == group->root.node) && root->state == group->root.state &&
           root->fault == group->root.fault && root->is_in_transit == group->root.is_in_transit;
}

/* Faults before mere slowness, and the earliest fault before its consequences. */
static bool is_deeper(const struct finding *a, const struct finding *b)
{
    const bool a_is_fault = a->fault > 0 || a->state == STATE_NOT_STARTED;
    const bool b_is_fault = b->fault > 0 || b->state == STATE_NOT_STARTED;
    return a_is_fault != b_is_fault ? a_is_fault : a->since_ns < b->since_ns;
}

static void add_to_group(struct diagnosis *diagnosis, const struct finding *first,
                         const struct finding *root)
{
    uint32_t at = 0;
    while (at < diagnosis->group_count && !same_reason(&diagnosis->groups[at], first, root)) at++;
    if (at == CAUSE_GROUPS_MAX) {
        struct cause_group *last = &diagnosis->groups[--at];
        const bool displaces = is_deeper(root, &last->root);
        diagnosis->ungrouped += displaces ? last->nodes.count : 1;
        if (!displaces) return;
        node_set_free(&last->nodes);
        diagnosis->group_count--;
    }
    if (at == diagnosis->group_count) {
        for (diagnosis->group_count++; at > 0 && is_deeper(root, &diagnosis->groups[at - 1].root);
             at--)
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
        if (is_deeper(&groups[0].root, &groups[i].root) ||
            groups[i].nodes.count <= groups[0].nodes.count)
            continue;
        const struct cause_group wider = groups[i];
        groups[i] = groups[0];
        groups[0] = wider;
    }
}

struct diagnosis diagnose(const struct evidence *evidence, const struct node_set *missing)
{
    struct node_set awaited = {0};
    evidence_awaited(evidence, &awaited);
    const struct walk walk = {evidence, node_set_next(&awaited, 0)};
    node_set_free(&awaited);

    struct diagnosis diagnosis = {0};
    FOR_EACH_NODE(node, missing)
    {
        trace_chain(&walk, node, &diagnosis);
        add_to_group(&diagnosis, &diagnosis.chain[0], &diagnosis.chain[diagnosis.length - 1]);
    }
    break_ties(&diagnosis);
    if (diagnosis.group_count > 0) trace_chain(&walk, diagnosis.groups[0].first.node, &diagnosis);
    FOR_EACH_NODE(node, missing)
    {
        if (diagnosis.other_count == OTHERS_MAX) break;
        if (node != diagnosis.chain[0].node)
            diagnosis.others[diagnosis.other_count++] = evidence_about(evidence, node);
    }
    return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    for (uint32_t i = 0; i < diagnosis->group_count; i++)
        node_set_free(&diagnosis->groups[i].nodes);
    *diagnosis = (struct diagnosis){0};
}
