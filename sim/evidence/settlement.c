#include "sim/evidence/settlement.h"

#include "src/base/duration.h"

size_t rank_awaited_call(const struct recorded_rank *rank)
{
    size_t first = rank->calls.count;
    while (first > 0 && rank->calls.items[first - 1].state == CALL_UNFINISHED) first--;
    if (first < rank->calls.count) return first;
    for (first = 0; first < rank->calls.count && rank->calls.items[first].state != CALL_UNFINISHED;)
        first++;
    return first;
}

/* Names of logs and prefixes of lines can suggest ranks that never were. A stated size overrules
 * those. */
static void settle_size(struct evidence *evidence)
{
    uint32_t sure = evidence->stated_size;
    uint32_t hinted = MAX(1, (uint32_t)evidence->ranks.count);
    for (uint32_t rank = 0; rank < evidence->ranks.count; rank++)
        if (evidence->ranks.items[rank].dump || evidence->ranks.items[rank].trace)
            sure = MAX(sure, rank + 1);
    for (size_t g = 0; g < evidence->groups.count; g++)
        for (size_t i = 0; i < evidence->groups.items[g].members.count; i++)
            sure = MAX(sure, evidence->groups.items[g].members.items[i] + 1);
    for (size_t i = 0; i < evidence->notes.count; i++) {
        const struct log_note *note = &evidence->notes.items[i];
        if (note->rank != NO_RANK) hinted = MAX(hinted, note->rank + 1);
        if (note->named == NO_RANK) continue;
        uint32_t *count = note->kind == NOTE_MISSES_SERVER ? &evidence->servers : &hinted;
        *count = MAX(*count, note->named + 1);
    }
    const uint32_t size = evidence->stated_size > 0 ? sure : MAX(sure, hinted);
    evidence_rank(evidence, size - 1);
    evidence->ranks.count = size;
    for (size_t i = 0; i < evidence->notes.count; i++) {
        struct log_note *note = &evidence->notes.items[i];
        if (note->rank >= size) note->rank = NO_RANK;
        if (note->kind == NOTE_MISSES_RANK && note->named >= size) note->named = NO_RANK;
    }
}

static void settle_peers(struct evidence *evidence, struct recorded_rank *rank, uint32_t world)
{
    for (size_t i = 0; i < rank->calls.count; i++) {
        struct recorded_call *call = &rank->calls.items[i];
        if (call->peer == NO_RANK) continue;
        const uint32_t number = evidence_operation_of(evidence, call)->group;
        const struct recorded_group *group = &evidence->groups.items[number];
        if (number != world)
            call->peer = group->is_listed && call->peer < group->members.count
                             ? group->members.items[call->peer]
                             : NO_RANK;
        if (call->peer >= evidence->ranks.count) call->peer = NO_RANK;
    }
}

static void add_member(struct recorded_group *group, uint32_t rank)
{
    if (group->members.count == 0 || group->members.items[group->members.count - 1] != rank)
        VECTOR_PUSH(group->members, rank);
}

/* A group that no file lists has those who called it, and may have any rank that is unheard of. */
void settle_members(struct evidence *evidence)
{
    const uint32_t world = evidence_world(evidence);
    struct node_list unheard = {0};
    for (uint32_t number = 0; number < evidence->ranks.count; number++)
        settle_peers(evidence, &evidence->ranks.items[number], world);
    for (uint32_t number = 0; number < evidence->ranks.count; number++) {
        const struct recorded_rank *rank = &evidence->ranks.items[number];
        add_member(&evidence->groups.items[world], number);
        for (size_t i = 0; i < rank->calls.count; i++)
            add_member(&evidence->groups
                            .items[evidence_operation_of(evidence, &rank->calls.items[i])->group],
                       number);
        for (size_t i = 0; i < rank->progress.count; i++)
            add_member(&evidence->groups.items[rank->progress.items[i].group], number);
        if (!rank->dump && rank->calls.count == 0) VECTOR_PUSH(unheard, number);
    }
    /* With many groups and many such ranks, nothing could be concluded from it. */
    enum { GUESSES_MAX = 10 * 1000 * 1000 };
    const bool can_guess = unheard.count * evidence->groups.count <= GUESSES_MAX;
    for (size_t g = 0; g < evidence->groups.count; g++) {
        struct recorded_group *group = &evidence->groups.items[g];
        for (size_t i = 0; i < unheard.count && !group->is_listed && can_guess; i++)
            VECTOR_PUSH(group->members, unheard.items[i]);
        struct node_set set = node_set_from_list(&group->members);
        FOR_EACH_NODE (rank, &set) VECTOR_PUSH(group->members, rank);
        node_set_free(&set);
    }
    free(unheard.items);
}

static int compare_steps(const void *left, const void *right)
{
    const struct traced_step *a = left;
    const struct traced_step *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

static const struct traced_step *find_step(const struct recorded_rank *rank,
                                           const struct traced_step *like)
{
    return rank->steps.count == 0
               ? NULL
               : bsearch(like, rank->steps.items, rank->steps.count, sizeof *like, compare_steps);
}

/* One meeting stands for all of a step's collectives. Each rank comes to it after its own work. */
static void add_traced_step(struct evidence *evidence, const struct node_list *traced,
                            const struct traced_step *step, uint32_t operation)
{
    int64_t length_ns = NEVER;
    int64_t busiest_ns = 0;
    for (size_t i = 0; i < traced->count; i++) {
        const struct traced_step *own = find_step(&evidence->ranks.items[traced->items[i]], step);
        if (!own) return;
        length_ns = MIN(length_ns, own->length_ns);
        busiest_ns = MAX(busiest_ns, own->busy_ns);
    }
    const int64_t start_ns = evidence->end_ns;
    evidence->end_ns = MIN(TIME_MAX, start_ns + MAX(length_ns, busiest_ns));
    for (size_t i = 0; i < traced->count; i++) {
        struct recorded_rank *rank = &evidence->ranks.items[traced->items[i]];
        const struct recorded_call call = {
            MIN(evidence->end_ns, start_ns + find_step(rank, step)->busy_ns), evidence->end_ns,
            operation, (uint32_t)rank->calls.count + 1, NO_RANK};
        VECTOR_PUSH(rank->calls, call);
    }
}

static void settle_traces(struct evidence *evidence)
{
    const uint32_t group = evidence_group(evidence, "traced", "", "", 0);
    const uint32_t operation =
        evidence_operation(evidence, (struct recorded_operation){group, OP_BARRIER});
    struct node_list *traced = &evidence->groups.items[group].members;
    traced->count = 0;
    for (uint32_t number = 0; number < evidence->ranks.count; number++) {
        struct recorded_rank *rank = &evidence->ranks.items[number];
        rank->calls.count = rank->progress.count = 0;
        rank->is_recorded = rank->trace != NULL;
        if (rank->steps.count > 0)
            qsort(rank->steps.items, rank->steps.count, sizeof *rank->steps.items, compare_steps);
        if (rank->trace) VECTOR_PUSH(*traced, number);
    }
    evidence->is_from_traces = evidence->is_timed = true;
    evidence->end_ns = 0;
    const struct recorded_rank *first = &evidence->ranks.items[traced->items[0]];
    for (size_t i = 0; i < first->steps.count; i++)
        if (i == 0 || first->steps.items[i].number != first->steps.items[i - 1].number)
            add_traced_step(evidence, traced, &first->steps.items[i], operation);
    if (traced->count < evidence->ranks.count)
        evidence_warn(
            evidence,
            "%zu of %zu ranks have a trace, and a straggler among the rest would not show",
            traced->count, evidence->ranks.count);
    if (traced->count < 2 || first->calls.count < 2)
        evidence_warn(evidence, "finding a straggler takes traces of the same two steps, or more, "
                                "from two ranks or more");
}

void evidence_settle(struct evidence *evidence)
{
    settle_size(evidence);
    evidence->failed_rank = NO_RANK;
    evidence->is_timed = evidence->dumps > 0;
    evidence->has_early_calls = true;
    for (size_t i = 0; i < evidence->ranks.count; i++) {
        struct recorded_rank *rank = &evidence->ranks.items[i];
        rank->is_recorded = rank->dump != NULL;
        rank->is_damaged &= !rank->dump;
        evidence->has_early_calls &= !rank->lacks_early_calls;
    }
    settle_deaths(evidence);
    settle_logged_calls(evidence);
    settle_members(evidence);
    settle_calls(evidence);
    settle_complaints(evidence);
    if (evidence->traces > 0 && !evidence->has_trouble) settle_traces(evidence);
}
