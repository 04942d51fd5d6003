#include "sim/observe/collective/call_ledger.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <string.h>
#include <xxhash.h>

struct call_ledger call_ledger_make(const struct activities *activities)
{
    const uint32_t nodes = cluster_size(&activities->description->cluster);
    return (struct call_ledger){activities, nodes, .ranks = NEW_ARRAY(struct rank_account, nodes)};
}

void call_ledger_free(struct call_ledger *ledger)
{
    for (size_t i = 0; i < ledger->groups.count; i++) {
        payload_release(ledger->groups.items[i]->definition);
        free(ledger->groups.items[i]->progress);
        free(ledger->groups.items[i]);
    }
    for (size_t i = 0; i < ledger->operations.count; i++) {
        payload_release(ledger->operations.items[i]->definition);
        free(ledger->operations.items[i]);
    }
    for (uint32_t node = 0; node < ledger->nodes; node++) free(ledger->ranks[node].open.items);
    free(ledger->ranks);
    free(ledger->groups.items);
    free(ledger->operations.items);
    id_map_free(&ledger->group_numbers);
    id_map_free(&ledger->operation_numbers);
    id_map_free(&ledger->pair_counts);
}

static void define_group(struct call_ledger *ledger, struct payload *definition, struct group group)
{
    ASSERT(group.size > 0 && group.members[group.size - 1] < ledger->nodes);
    struct known_group *known = NEW(struct known_group);
    *known = (struct known_group){payload_retain(definition), group, (uint32_t)ledger->groups.count,
                                  NEW_ARRAY(struct member_progress, group.size)};
    VECTOR_PUSH(ledger->groups, known);
}

static void define_operation(struct call_ledger *ledger, struct payload *definition)
{
    struct known_operation *known = NEW(struct known_operation);
    known->definition = payload_retain(definition);
    operation_decode(definition, &known->operation);
    const int64_t number = id_map_get(&ledger->group_numbers, known->operation.group);
    ASSERT(number > 0 || known->operation.kind == OP_NONE);
    if (number > 0) known->group = ledger->groups.items[number - 1];
    VECTOR_PUSH(ledger->operations, known);
}

static void define(struct call_ledger *ledger, struct payload *definition)
{
    struct group group;
    const bool is_group = group_decode(definition, &group);
    int64_t *number = id_map_at(is_group ? &ledger->group_numbers : &ledger->operation_numbers,
                                definition_id(definition));
    if (*number == 0) {
        is_group ? define_group(ledger, definition, group) : define_operation(ledger, definition);
        *number = (int64_t)(is_group ? ledger->groups.count : ledger->operations.count);
    }
    payload_release(definition);
}

const struct known_operation *call_ledger_operation(const struct call_ledger *ledger, uint64_t id)
{
    const int64_t number = id_map_get(&ledger->operation_numbers, id);
    ASSERT(number > 0);
    return ledger->operations.items[number - 1];
}

struct member_progress *group_progress(const struct known_group *group, uint32_t node)
{
    const uint64_t *members = group->group.members;
    uint32_t low = 0;
    for (uint32_t high = group->group.size; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        *(members[middle] <= node ? &low : &high) = middle;
    }
    return members[low] == node ? &group->progress[low] : NULL;
}

static uint64_t pair_key(const struct rank_call *call, uint32_t node, uint32_t peer, bool is_send)
{
    const uint32_t key[] = {call->known->group->number, call->known->operation.tag, node, peer,
                            is_send};
    return XXH3_64bits(key, sizeof key);
}

uint32_t call_ledger_count_partners(const struct call_ledger *ledger, uint32_t caller,
                                    const struct rank_call *call)
{
    const uint64_t key = pair_key(call, call->peer, caller, call_kind(call) != OP_SEND);
    return (uint32_t)id_map_get(&ledger->pair_counts, key);
}

int64_t call_ledger_waited_ns(const struct call_ledger *ledger, uint32_t node, int64_t now_ns)
{
    const struct rank_account *rank = &ledger->ranks[node];
    return rank->waited_ns + (rank->awaited_count > 0 ? now_ns - rank->waiting_since_ns : 0);
}

static void set_awaited(struct call_ledger *ledger, struct rank_account *rank,
                        struct rank_call *call, bool is_awaited)
{
    if (call->is_awaited == is_awaited) return;
    call->is_awaited = is_awaited;
    if (is_awaited && rank->awaited_count++ == 0) {
        ledger->waiting_count++;
        rank->waiting_since_ns = ledger->now_ns;
    } else if (!is_awaited && --rank->awaited_count == 0) {
        ledger->waiting_count--;
        rank->waited_ns += ledger->now_ns - rank->waiting_since_ns;
    }
}

static void close_call(struct call_ledger *ledger, struct rank_account *rank,
                       struct rank_call *call)
{
    set_awaited(ledger, rank, call, false);
    const struct rank_call *end = rank->open.items + --rank->open.count;
    memmove(call, call + 1, (size_t)(end - call) * sizeof *call);
}

static void enter(struct call_ledger *ledger, const struct observation *entered)
{
    struct rank_account *rank = &ledger->ranks[entered->node];
    struct rank_call call = {call_ledger_operation(ledger, entered->operation), entered->time_ns,
                             entered->sequence, entered->peer};
    ASSERT(call.known->group && (call.peer == NO_NODE || call.peer < ledger->nodes));
    /* It has caught the failure, and carries on. */
    if (rank->open.count > 0 && rank->open.items[0].has_failed)
        close_call(ledger, rank, &rank->open.items[0]);
    rank->standing = STANDING_RUNNING;
    rank->place = NULL;

    if (operation_is_collective(call_kind(&call))) {
        struct member_progress *progress = group_progress(call.known->group, entered->node);
        ASSERT(progress);
        progress->entered = MAX(progress->entered, call.sequence);
    } else if (operation_is_point_to_point(call_kind(&call))) {
        rank->takes_any_sender |= call.peer == NO_NODE;
        const uint64_t key = pair_key(&call, entered->node, call.peer, call_kind(&call) == OP_SEND);
        call.ordinal = (uint32_t)++ * id_map_at(&ledger->pair_counts, key);
    }
    VECTOR_PUSH(rank->open, call);
}

static void complete(struct call_ledger *ledger, struct rank_call *call,
                     const struct observation *completed)
{
    struct rank_account *rank = &ledger->ranks[completed->node];
    if (operation_is_collective(call_kind(call)))
        group_progress(call->known->group, completed->node)->waited_ns =
            call_ledger_waited_ns(ledger, completed->node, completed->time_ns);
    if (call->entered_ns > rank->hit.time_ns) rank->hit.fault = 0;
    rank->last_completed = *call;
    close_call(ledger, rank, call);
}

/* A call that has ended already may still be awaited, which then means nothing. */
static void advance(struct call_ledger *ledger, const struct observation *observation)
{
    struct rank_account *rank = &ledger->ranks[observation->node];
    const struct known_operation *known = call_ledger_operation(ledger, observation->operation);
    for (size_t i = 0; i < rank->open.count; i++) {
        struct rank_call *call = &rank->open.items[i];
        if (call->known != known || call->sequence != observation->sequence) continue;
        call->has_failed |= observation->kind == OBS_FAILED;
        if (observation->kind == OBS_COMPLETED)
            complete(ledger, call, observation);
        else
            set_awaited(ledger, rank, call, true);
        return;
    }
}

static void stand(struct call_ledger *ledger, const struct observation *standing)
{
    struct rank_account *rank = &ledger->ranks[standing->node];
    if (standing->standing == STANDING_UNRECORDED) {
        rank->is_unrecorded = true;
        return;
    }
    for (size_t i = 0; i < rank->open.count; i++)
        if (!rank->open.items[i].has_failed) set_awaited(ledger, rank, &rank->open.items[i], false);
    rank->standing = standing->standing;
    rank->place = standing->operation ? call_ledger_operation(ledger, standing->operation) : NULL;
    rank->standing_ns = standing->time_ns;
    rank->standing_fault = standing->fault;
}

static void note_hit(struct call_ledger *ledger, const struct observation *hit)
{
    const struct message_fault fault = {.time_ns = hit->time_ns,
                                        .until_ns =
                                            hit->kind == OBS_DELAYED ? hit->until_ns : NEVER,
                                        .from = hit->is_incoming ? hit->peer : hit->node,
                                        .to = hit->is_incoming ? hit->node : hit->peer,
                                        .step = hit->step,
                                        .fault = hit->fault,
                                        .type = hit->message_type};
    const uint32_t ends[] = {hit->peer, hit->node};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        struct rank_account *rank = &ledger->ranks[ends[i]];
        const bool is_own = ends[i] == hit->node;
        /* The first that is still in force explains the most. */
        const bool stands = rank->hit.fault > 0 && rank->hit.until_ns >= fault.until_ns;
        if (stands && (rank->is_hit_its_own || !is_own)) continue;
        rank->hit = fault;
        rank->is_hit_its_own = is_own;
    }
}

void call_ledger_observe(struct call_ledger *ledger, const struct observation *observation)
{
    ledger->now_ns = observation->time_ns;
    switch (observation->kind) {
    case OBS_DEFINED: define(ledger, observation->payload); break;
    case OBS_ENTERED: enter(ledger, observation); break;
    case OBS_STANDING: stand(ledger, observation); break;
    case OBS_DROPPED:
    case OBS_DELAYED: note_hit(ledger, observation); break;
    default: advance(ledger, observation);
    }
}

static bool words_agree(const char *a, const char *b)
{
    return !*a || !*b || strcmp(a, b) == 0;
}

static bool numbers_agree(uint64_t a, uint64_t b)
{
    return !a || !b || a == b;
}

bool operations_agree(const struct operation *a, const struct operation *b)
{
    if (a == b || a->kind == OP_UNKNOWN || b->kind == OP_UNKNOWN) return true;
    const bool kinds_agree = a->kind == b->kind || (operation_is_point_to_point(a->kind) &&
                                                    operation_is_point_to_point(b->kind));
    return kinds_agree && numbers_agree(a->elements, b->elements) &&
           numbers_agree(a->root, b->root) && words_agree(a->dtype, b->dtype) &&
           words_agree(a->reduction, b->reduction) && words_agree(a->detail, b->detail);
}
