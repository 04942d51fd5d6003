#include "sim/observe/collective/blame.h"

#include <string.h>

static uint32_t count_unrecorded(const struct call_ledger *ledger, const struct group *group)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < group->size; i++)
        count += ledger->ranks[group->members[i]].is_unrecorded;
    return count;
}

struct blame blame_dissenters(struct collective_waits *waits, const struct attendance *attendance,
                              struct node_set dissenters, int64_t now_ns)
{
    collective_waits_survey(waits, (struct wait_rules){now_ns});
    const uint32_t meeting = collective_waits_open_dispute(waits, &dissenters);
    const struct group *group = &attendance->group->group;
    uint32_t unheard = count_unrecorded(waits->ledger, group);
    for (size_t i = 0; i < attendance->entries.count; i++) {
        const struct arrival_entry *entry = &attendance->entries.items[i];
        unheard -= unheard > 0 && waits->ledger->ranks[entry->node].is_unrecorded;
        collective_waits_join_dispute(
            waits, meeting, entry->node,
            (struct rank_call){entry->known, entry->time_ns, attendance->sequence, NO_NODE});
    }
    const bool is_drift = attendance->entries.items[0].known->operation.kind == OP_REPLICA;
    /* The ranks that were not heard could have made a majority of the dissenters, or of some. */
    const uint32_t others = (uint32_t)attendance->entries.count - dissenters.count;
    const bool is_open = unheard > 0 && dissenters.count + unheard > others;
    return (struct blame){is_drift ? INCIDENT_DRIFT : INCIDENT_MISMATCH, dissenters,
                          is_open ? DOUBT_NO_MAJORITY : DOUBT_NONE};
}

struct blame blame_unseen_mismatch(struct collective_waits *waits, int64_t now_ns)
{
    const struct call_ledger *ledger = waits->ledger;
    collective_waits_survey(waits, (struct wait_rules){now_ns});
    struct blame blame = {INCIDENT_MISMATCH};
    for (uint32_t node = 0; node < ledger->nodes; node++)
        if (ledger->ranks[node].is_unrecorded) node_set_append(&blame.nodes, node);
    if (blame.nodes.count != 1 || ledger->nodes < 3) blame.doubt = DOUBT_NO_MAJORITY;
    FOR_EACH_NODE (node, &blame.nodes) waits->stands[node].finding.meeting = 0;
    return blame;
}

/* A send and its recv that cannot complete, because they disagree. */
static bool blame_pair(struct collective_waits *waits, uint32_t node, struct blame *blame)
{
    const struct rank_call call = waits->stands[node].call;
    if (!call.known || !operation_is_point_to_point(call_kind(&call)) || call.peer == NO_NODE ||
        call.peer == node)
        return false;
    const struct rank_call *partner = collective_waits_partner(waits, node, &call);
    if (!partner || !partner->is_awaited ||
        operations_agree(&call.known->operation, &partner->known->operation))
        return false;
    *blame = (struct blame){INCIDENT_MISMATCH};
    node_set_append(&blame->nodes, MIN(node, call.peer));
    node_set_append(&blame->nodes, MAX(node, call.peer));
    const uint32_t meeting = collective_waits_open_dispute(waits, &blame->nodes);
    collective_waits_join_dispute(waits, meeting, node, call);
    collective_waits_join_dispute(waits, meeting, call.peer, *partner);
    return true;
}

static bool same_members(const struct group *a, const struct group *b)
{
    return a == b || (a->size == b->size &&
                      memcmp(a->members, b->members, a->size * sizeof *a->members) == 0);
}

/* If a circle is of groups with the same members, and most are in one of them, then the rest have
 * picked the wrong group or the wrong order. */
static void blame_odd_group(struct collective_waits *waits, struct blame *blame)
{
    const struct known_group *leader = NULL;
    uint32_t lead = 0;
    FOR_EACH_NODE (node, &blame->nodes) {
        const struct rank_call *call = &waits->stands[node].call;
        if (!call->known || !operation_is_collective(call_kind(call)) ||
            (leader && !same_members(&leader->group, &call->known->group->group)))
            return;
        if (lead == 0) leader = call->known->group;
        lead = leader == call->known->group ? lead + 1 : lead - 1;
    }
    struct node_set odd = {0};
    FOR_EACH_NODE (node, &blame->nodes)
        if (waits->stands[node].call.known->group != leader) node_set_append(&odd, node);
    if (odd.count == 0 || 2 * odd.count >= blame->nodes.count) {
        node_set_free(&odd);
        return;
    }
    FOR_EACH_NODE (node, &odd) waits->stands[node].finding.meeting = 0;
    node_set_free(&blame->nodes);
    *blame = (struct blame){INCIDENT_MISMATCH, odd};
}

/* That a rank has not entered a call is a guess if its calls are unrecorded. So is that it has not
 * sent, if its early calls are gone: the receiver may be stuck with the message at its door. */
static bool circle_is_sure(const struct collective_waits *waits, const struct node_set *circle)
{
    FOR_EACH_NODE (node, circle) {
        const struct rank_call *call = &waits->stands[node].call;
        if (waits->ledger->ranks[node].is_unrecorded) return false;
        if (waits->history != HISTORY_PARTIAL || !call->known || call_kind(call) != OP_RECV ||
            call->peer == NO_NODE)
            continue;
        const struct rank_call *theirs = &waits->stands[call->peer].call;
        if (!theirs->known || call_kind(theirs) != OP_RECV) return false;
    }
    return true;
}

struct root_kinds {
    struct node_set sure, circle, unknown, inside;
};

static struct root_kinds sort_roots(struct collective_waits *waits, const struct node_set *waiters,
                                    struct wait_rules rules)
{
    struct root_kinds roots = {0};
    collective_waits_survey(waits, rules);
    struct wait_search search = wait_search_run(&waits->graph, waiters);
    FOR_EACH_NODE (node, &search.roots) {
        const struct rank_stand *stand = &waits->stands[node];
        node_set_append(stand->finding.meeting > 0              ? &roots.circle
                        : !stand->is_doubtful                   ? &roots.sure
                        : stand->finding.state == STATE_UNKNOWN ? &roots.unknown
                                                                : &roots.inside,
                        node);
    }
    wait_search_free(&search);
    return roots;
}

static struct node_set take_set(struct node_set *set)
{
    const struct node_set taken = *set;
    *set = (struct node_set){0};
    return taken;
}

static void free_roots(struct root_kinds *roots)
{
    node_set_free(&roots->sure);
    node_set_free(&roots->circle);
    node_set_free(&roots->unknown);
    node_set_free(&roots->inside);
}

/* A rank that left nothing may have died, or may be waiting for another such. It is named only if
 * it is the only one, and nothing else explains the waits. */
static struct blame blame_by_elimination(struct collective_waits *waits,
                                         const struct node_set *waiters, struct wait_rules rules)
{
    rules.follows_unknown = true;
    struct root_kinds roots = sort_roots(waits, waiters, rules);
    struct blame blame = {0};
    if (roots.unknown.count > 0) {
        for (uint32_t node = 0; node < waits->ledger->nodes; node++)
            if (waits->stands[node].finding.state == STATE_UNKNOWN)
                node_set_append(&blame.nodes, node);
        blame.doubt =
            blame.nodes.count > 1 || waits->spares_unrecorded ? DOUBT_UNRECORDED : DOUBT_NONE;
    } else {
        blame.doubt = DOUBT_ALL_COMPLAIN;
        FOR_EACH_NODE (node, &roots.inside)
            if (!waits->ledger->ranks[node].is_unrecorded) blame.doubt = DOUBT_ALL_INSIDE;
        blame.nodes = take_set(roots.inside.count > 0 ? &roots.inside : &roots.circle);
    }
    free_roots(&roots);
    return blame;
}

struct blame blame_waits(struct collective_waits *waits, const struct node_set *waiters,
                         struct wait_rules rules)
{
    struct root_kinds roots = sort_roots(waits, waiters, rules);
    struct blame blame = {0};
    FOR_EACH_NODE (node, &roots.inside)
        if (blame_pair(waits, node, &blame)) break;
    if (blame.kind != INCIDENT_NONE) {
        /* The pair is the cause. */
    } else if (roots.sure.count > 0) {
        blame.nodes = take_set(&roots.sure);
    } else if (roots.circle.count > 0 && circle_is_sure(waits, &roots.circle)) {
        blame = (struct blame){INCIDENT_DEADLOCK, take_set(&roots.circle)};
        blame_odd_group(waits, &blame);
    } else if (!rules.is_running) {
        blame = blame_by_elimination(waits, waiters, rules);
        if (roots.circle.count > 0 && blame.doubt != DOUBT_NONE &&
            blame.doubt != DOUBT_UNRECORDED) {
            node_set_free(&blame.nodes);
            blame = (struct blame){.nodes = take_set(&roots.circle), .doubt = DOUBT_CIRCLE};
        }
    }
    free_roots(&roots);
    return blame;
}
