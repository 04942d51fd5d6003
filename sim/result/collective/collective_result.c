#include "sim/result/collective/collective_result.h"

#include "sim/observe/collective/rank_names.h"
#include "sim/text/printable.h"
#include "src/base/duration.h"

#include <string.h>

enum { RANK_GROUPS_MAX = 24 };

static const char *const DOUBT_WORDS[] = {
    [DOUBT_UNRECORDED] = "the waits lead to ranks that left no record, and any of those may have "
                         "been only waiting",
    [DOUBT_ALL_INSIDE] = "all have entered the same call and it does not end, which points to the "
                         "network or to a device, not to the program",
    [DOUBT_ALL_COMPLAIN] = "every rank that was heard from says that it waited, and none for whom",
    [DOUBT_CIRCLE] = "they seem to wait for each other, but with calls missing from the record, "
                     "one may be stuck by itself",
    [DOUBT_NO_MAJORITY] =
        "ranks disagree, and too few of their calls are known to find the odd one"};
ASSERT_ROWS(DOUBT_WORDS, DOUBTS);

static char *copy_if_any(const char *string)
{
    return *string ? printable_copy(string) : NULL;
}

static char *describe_terms(const struct cluster *cluster, const struct operation *operation)
{
    struct text terms = {0};
    if (operation->elements > 0)
        text_add(&terms, "%s%s", label_count(operation->elements - 1).text,
                 *operation->dtype          ? " "
                 : operation->elements == 2 ? " element"
                                            : " elements");
    text_add(&terms, "%s", operation->dtype);
    if (*operation->reduction)
        text_add(&terms, "%s%s", terms.count ? ", " : "", operation->reduction);
    if (operation->root > 0)
        text_add(&terms, "%sroot %s", terms.count ? ", " : "",
                 node_label(cluster, operation->root - 1).text);
    char *copy = copy_if_any(terms.items);
    free(terms.items);
    return copy;
}

static char *describe_last(const struct rank_call *call)
{
    const struct operation *operation = &call->known->operation;
    if (operation->kind == OP_UNKNOWN || operation->kind == OP_WAIT) return NULL;
    struct text words = {0};
    text_add(&words, "%s", OPERATION_NAMES[operation->kind]);
    if (*operation->source) text_add(&words, " (%s)", operation->source);
    char *copy = printable_copy(words.items);
    free(words.items);
    return copy;
}

static void add_scene(struct diagnosis_link *link, const struct collective_checks *checks)
{
    const struct rank_scene *scene = &checks->scenes[link->node];
    const struct rank_call *call = &scene->stand.call;
    const struct known_operation *known = call->known ? call->known : scene->place;
    if (link->step == 0) link->step = NO_COUNT;
    link->spinning = scene->standing == STANDING_SPINNING;
    link->left_behind = scene->stand.is_left_behind;
    if (!call->known && scene->last_completed.known)
        link->after = describe_last(&scene->last_completed);
    if (!known) return;
    const struct operation *operation = &known->operation;
    link->source = copy_if_any(operation->source);
    link->stack = *operation->stack ? printable_copy_lines(operation->stack) : NULL;
    link->detail = copy_if_any(operation->detail);
    if (!call->known) return;
    link->operation = text_copy(OPERATION_NAMES[operation->kind]);
    link->group = copy_if_any(known->group->group.name);
    link->group_description = copy_if_any(known->group->group.description);
    link->terms = describe_terms(&checks->observer->description->cluster, operation);
    link->peer = call->peer;
    if (operation_is_collective(operation->kind)) link->sequence = call->sequence;
    if (operation->kind == OP_REPLICA) link->step = call->sequence;
}

static struct diagnosis_link describe_rank(const struct collective_checks *checks, uint32_t node)
{
    struct diagnosis_link link = result_link(checks->observer, &checks->scenes[node].stand.finding);
    add_scene(&link, checks);
    return link;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Ranks at the same line of the same program are alike, each in a group of its own though they be.
 * In a mismatch, what they bring to the call counts too. */
static bool are_alike(const struct diagnosis_link *a, const struct diagnosis_link *b,
                      bool is_strict)
{
    is_strict |= same_text(a->operation, OPERATION_NAMES[OP_STORE_WAIT]); /* Each lacks its keys. */
    return a->state == b->state && a->left_behind == b->left_behind && a->spinning == b->spinning &&
           same_text(a->operation, b->operation) && same_text(a->source, b->source) &&
           same_text(a->fault, b->fault) && same_text(a->after, b->after) &&
           same_text(a->group_description, b->group_description) &&
           (!is_strict || (same_text(a->terms, b->terms) && same_text(a->detail, b->detail) &&
                           same_text(a->group, b->group)));
}

static void keep_if_same(char **kept, const char *other)
{
    if (same_text(*kept, other)) return;
    free(*kept);
    *kept = NULL;
}

/* Leaves in `shared` only what is true of `other` too. */
static void merge_link(struct diagnosis_link *shared, const struct diagnosis_link *other)
{
    keep_if_same(&shared->group, other->group);
    keep_if_same(&shared->terms, other->terms);
    keep_if_same(&shared->detail, other->detail);
    keep_if_same(&shared->stack, other->stack);
    if (!shared->group || shared->sequence != other->sequence) shared->sequence = NO_COUNT;
    if (shared->peer != other->peer) shared->peer = NO_NODE;
    if (shared->step != other->step) shared->step = NO_COUNT;
    shared->since_ns = MIN(shared->since_ns, other->since_ns);
}

static void group_ranks(struct incident_report *report, const struct collective_checks *checks)
{
    const bool is_strict = report->kind == INCIDENT_MISMATCH;
    struct node_set sets[RANK_GROUPS_MAX] = {0};
    report->ranks_left_out = 0;
    LIST_OPEN(report->ranks);
    for (int pass = 0; pass < 2; pass++) {
        const size_t first = report->ranks.count;
        const bool is_blamed = pass == 0;
        for (uint32_t node = 0; node < checks->ledger.nodes; node++) {
            if (node_set_has(&checks->blame.nodes, node) != is_blamed) continue;
            struct diagnosis_link link = describe_rank(checks, node);
            size_t at = first;
            while (at < report->ranks.count &&
                   !are_alike(&report->ranks.items[at].stand, &link, is_strict))
                at++;
            if (at < RANK_GROUPS_MAX) node_set_append(&sets[at], node);
            report->ranks_left_out += at == RANK_GROUPS_MAX;
            if (at == report->ranks.count && at < RANK_GROUPS_MAX) {
                const bool is_culprit = is_blamed && checks->blame.doubt == DOUBT_NONE;
                VECTOR_PUSH(report->ranks,
                            (struct rank_group){.guilty = is_culprit, .stand = link});
                continue;
            }
            if (at < report->ranks.count) merge_link(&report->ranks.items[at].stand, &link);
            fields_free(LINK_FIELDS, &link);
        }
    }
    for (size_t i = 0; i < report->ranks.count; i++) {
        report->ranks.items[i].nodes =
            rank_names(&sets[i], &checks->observer->description->cluster);
        report->ranks.items[i].count = sets[i].count;
        node_set_free(&sets[i]);
    }
}

static void add_incident(struct result *result, const struct collective_checks *checks)
{
    struct incident_report *report = result->incident;
    for (size_t i = 0; i < result->diagnosis.count; i++)
        add_scene(&result->diagnosis.items[i], checks);
    for (size_t i = 0; i < report->other_causes.count; i++)
        add_scene(&report->other_causes.items[i].cause, checks);
    group_ranks(report, checks);
    if (report->missing) {
        free(report->missing);
        report->missing = rank_names(&checks->observer->incidents.chief.missing, &result->cluster);
    }
    if (report->step == 0) report->step = NO_COUNT;
    if (checks->witness != NO_NODE) {
        const struct diagnosis_link link = describe_rank(checks, checks->witness);
        report->call = memory_copy(&link, 1, sizeof link);
        report->opened_ns = checks->observer->incidents.chief.opened_ns;
        if (report->kind == INCIDENT_DRIFT) report->step = link.step;
    }
    if (checks->blame.doubt == DOUBT_NONE) return;
    report->undecided = text_copy(DOUBT_WORDS[checks->blame.doubt]);
    if (checks->blame.nodes.count > 0)
        report->suspects = rank_names(&checks->blame.nodes, &result->cluster);
    free(result->culprits.items);
    memset(&result->culprits, 0, sizeof result->culprits);
}

static void add_straggler(struct result *result, const struct collective_checks *checks)
{
    struct straggler straggler = lateness_find_straggler(&checks->lateness);
    if (straggler.node != NO_NODE) {
        free(result->bottleneck);
        struct bottleneck *bottleneck = result->bottleneck =
            FIELDS_NEW(struct bottleneck, BOTTLENECK_FIELDS);
        bottleneck->kind = BOTTLENECK_STRAGGLER;
        bottleneck->node = straggler.node;
        bottleneck->share = MIN(1, (double)straggler.late_ns / (double)straggler.span_ns);
        bottleneck->late_by_ns = straggler.late_ns / straggler.times;
        bottleneck->times_late = straggler.times;
        if (result->updates > 0) bottleneck->per_step_ns = straggler.late_ns / result->updates;
        if (straggler.alike.count > 1)
            bottleneck->stragglers = rank_names(&straggler.alike, &result->cluster);
    }
    node_set_free(&straggler.alike);
}

void result_add_collectives(struct result *result, const struct collective_checks *checks)
{
    /* The chain shows one way to one root. The culprits are those of all the waits. */
    LIST_OPEN(result->culprits);
    result->culprits.count = 0;
    FOR_EACH_NODE (node, &checks->blame.nodes) VECTOR_PUSH(result->culprits, node);
    if (checks->scenes) add_incident(result, checks);
    add_straggler(result, checks);
    /* Nobody counts the gradients of such a job. */
    for (size_t i = 0; i < result->nodes.count; i++) {
        struct node_entry *node = &result->nodes.items[i];
        node->computed = node->applied = node->discarded = node->lost = NO_COUNT;
    }
}
