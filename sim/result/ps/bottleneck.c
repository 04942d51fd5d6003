/* The costs of a run in order, and the one that holds it up most. */
#include "sim/result/ps/ps_result.h"

#include "src/base/duration.h"
#include <string.h>

/* What adds this much to a run is named even where computing takes longer: it can be done away
 * with, and computing cannot. */
static const double WORTH_NAMING = 0.2;
static const double WORTH_LISTING = 0.001;
static const double MOST_OF_IT = 0.75;
enum { COSTS_LISTED = 20 };

static const struct {
    const char *what; /* As `psim why` has it. NULL for what is no cost. */
    enum bottleneck_kind kind;
    bool is_removable;
} ACCOUNT_ROWS[] = {
    [ACCOUNT_COMPUTE] = {NULL, BOTTLENECK_COMPUTE},
    [ACCOUNT_UNEVEN] = {"jitter", BOTTLENECK_STRAGGLER, true},
    [ACCOUNT_SERVER] = {"update", BOTTLENECK_SERVER, true},
    [ACCOUNT_HETER] = {"heter", BOTTLENECK_HETER, true},
    [ACCOUNT_BANDWIDTH] = {"bandwidth", BOTTLENECK_BANDWIDTH, true},
    [ACCOUNT_LINK_OR_SERVER] = {NULL, BOTTLENECK_WAITING},
    [ACCOUNT_LATENCY] = {"latency", BOTTLENECK_LATENCY, true},
    [ACCOUNT_CHECKPOINTS] = {"checkpoints", BOTTLENECK_CHECKPOINTS, true},
    [ACCOUNT_FLUSH] = {"flush", BOTTLENECK_WAITING},
    [ACCOUNT_LATE_START] = {"late start", BOTTLENECK_FAILURES},
    [ACCOUNT_OTHER_WAITS] = {"waiting", BOTTLENECK_WAITING},
    [ACCOUNT_DISCARDED] = {"discarded work", BOTTLENECK_WAITING},
    [ACCOUNT_FINISHED] = {"finished early", BOTTLENECK_WAITING},
};
ASSERT_ROWS(ACCOUNT_ROWS, ACCOUNTS);

static int compare_costs(const void *left, const void *right)
{
    const struct cost_entry *a = left;
    const struct cost_entry *b = right;
    return a->share != b->share ? (a->share < b->share ? 1 : -1) : strcmp(a->what, b->what);
}

static void list_costs(struct result *result, const struct description *description,
                       const struct costs *costs)
{
    LIST_OPEN(result->costs);
    for (size_t a = 0; a < ACCOUNTS + description->fault_count; a++) {
        const struct cost *cost = &costs->accounts[a];
        const double share = MIN(1, cost->lost_ns / MAX(1, costs->total_ns));
        if (share < WORTH_LISTING || (a < ACCOUNTS && !ACCOUNT_ROWS[a].what)) continue;
        const bool is_straggler = a == ACCOUNT_UNEVEN && cost->node != NO_NODE;
        char *what = a >= ACCOUNTS ? text_format("fault %s", description->faults[a - ACCOUNTS].name)
                                   : text_copy(is_straggler ? "straggler" : ACCOUNT_ROWS[a].what);
        VECTOR_PUSH(result->costs,
                    (struct cost_entry){what, cost->node,
                                        time_from_double(share * (double)result->time_ns), share});
    }
    qsort(result->costs.items, result->costs.count, sizeof *result->costs.items, compare_costs);
    while (result->costs.count > COSTS_LISTED)
        free(result->costs.items[--result->costs.count].what);
}

static enum bottleneck_kind kind_of_fault(const struct description *description,
                                          const struct fault *fault, uint32_t node)
{
    static const enum bottleneck_kind slowed[] = {[ROLE_SERVER] = BOTTLENECK_SERVER,
                                                  [ROLE_TRAINER] = BOTTLENECK_STRAGGLER,
                                                  [ROLE_HETER] = BOTTLENECK_HETER,
                                                  [ROLE_STANDBY] = BOTTLENECK_SERVER,
                                                  [ROLE_MANAGER] = BOTTLENECK_WAITING};
    ASSERT_ROWS(slowed, ROLE_COUNT);
    if (fault->kind == FAULT_SLOW && node != NO_NODE)
        return slowed[cluster_role(&description->cluster, node)];
    return fault_acts_on_messages(fault) ? BOTTLENECK_MESSAGES : BOTTLENECK_FAILURES;
}

static void propose(struct bottleneck *best, struct bottleneck candidate)
{
    if (candidate.share > best->share) *best = candidate;
}

void result_add_costs(struct result *result, const struct ps_run *run)
{
    const struct description *description = run->checks->observer->description;
    const struct costs *costs = &run->checks->costs;
    list_costs(result, description, costs);

    struct bottleneck removable = {BOTTLENECK_COMPUTE, NO_NODE, 0};
    struct bottleneck any = removable;
    for (size_t a = 0; a < ACCOUNTS; a++) {
        const struct cost *cost = &costs->accounts[a];
        struct bottleneck candidate = {(int)ACCOUNT_ROWS[a].kind, cost->node, cost->gain,
                                       cost->alike};
        /* A trainer that starts late, as planned, is no failure. */
        if (a == ACCOUNT_LATE_START && cost->node >= description->cluster.servers)
            candidate.kind = BOTTLENECK_WAITING;
        propose(ACCOUNT_ROWS[a].is_removable ? &removable : &any, candidate);
    }
    /* Faults of one sort add up. A trainer that they take out of the job is on no path, but a job
     * that has lost most of its trainers is not bound by computing. */
    struct bottleneck on_path[BOTTLENECK_KINDS] = {0};
    double lost_shares[BOTTLENECK_KINDS] = {0};
    double greatest[BOTTLENECK_KINDS] = {0};
    for (uint16_t fault = 1; fault <= description->fault_count; fault++) {
        const struct cost *cost = &costs->accounts[fault_account(fault)];
        const enum bottleneck_kind kind =
            kind_of_fault(description, description_fault(description, fault), cost->node);
        const struct fault_cost *held = &run->checks->ledger.faults[fault - 1];
        const bool is_one_node =
            (double)held->worst_node_ns > MOST_OF_IT * held->held_ns && kind != BOTTLENECK_MESSAGES;
        const bool is_greatest = cost->gain > greatest[kind] || greatest[kind] == 0;
        greatest[kind] = MAX(greatest[kind], cost->gain);
        if (is_greatest)
            on_path[kind].node =
                is_one_node || kind == BOTTLENECK_SERVER || kind == BOTTLENECK_HETER ? cost->node
                                                                                     : NO_NODE;
        on_path[kind].share = MIN(1, on_path[kind].share + cost->gain);
        lost_shares[kind] += cost->lost_ns / MAX(1, costs->total_ns);
    }
    any.share *= 1 - MIN(1, lost_shares[BOTTLENECK_FAILURES] - on_path[BOTTLENECK_FAILURES].share);
    for (int kind = 0; kind < BOTTLENECK_KINDS; kind++) {
        propose(&removable, (struct bottleneck){kind, on_path[kind].node, on_path[kind].share});
        propose(&any, (struct bottleneck){kind, on_path[kind].node, MIN(1, lost_shares[kind])});
    }
    if (removable.share < WORTH_NAMING) propose(&removable, any);
    result->bottleneck = memory_copy(&removable, 1, sizeof removable);
}
