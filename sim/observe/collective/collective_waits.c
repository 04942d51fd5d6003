#include "sim/observe/collective/collective_waits.h"

#include "src/base/duration.h"

static struct finding examine(const struct wait_graph *graph, uint32_t node)
{
    return OWNER(graph, struct collective_waits, graph)->stands[node].finding;
}

static void list_absent(const struct wait_graph *graph, uint32_t meeting, struct node_set *absent)
{
    const struct collective_waits *waits = OWNER(graph, struct collective_waits, graph);
    *absent = node_set_copy(&waits->holdups.items[meeting - 1].nodes, UINT32_MAX);
}

struct collective_waits collective_waits_make(const struct call_ledger *ledger,
                                              enum call_history history)
{
    return (struct collective_waits){.graph = {.examine = examine, .list_absent = list_absent},
                                     .ledger = ledger,
                                     .history = history,
                                     .stands = NEW_ARRAY(struct rank_stand, ledger->nodes)};
}

static void forget_holdups(struct collective_waits *waits)
{
    while (waits->holdups.count > 0)
        node_set_free(&waits->holdups.items[--waits->holdups.count].nodes);
    id_map_free(&waits->holdup_numbers);
    waits->holdup_numbers = (struct id_map){0};
}

void collective_waits_free(struct collective_waits *waits)
{
    forget_holdups(waits);
    free(waits->holdups.items);
    free(waits->stands);
}

static enum node_state state_of(const struct rank_account *rank, const struct activity *activity)
{
    /* A rank whose call failed was waiting, whatever became of it afterwards. */
    for (size_t i = 0; i < rank->open.count; i++)
        if (rank->open.items[i].has_failed) return STATE_WAITING;
    if (activity->doing == DOING_CRASHED || rank->standing == STANDING_RAISED) return STATE_CRASHED;
    if (activity->doing == DOING_PAUSED) return STATE_PAUSED;
    if (activity->doing == DOING_NOT_STARTED) return STATE_NOT_STARTED;
    if (activity->doing == DOING_FINISHED) return STATE_FINISHED;
    if (rank->standing != STANDING_RUNNING) return STATE_STUCK;
    if (rank->awaited_count > 0) return STATE_WAITING;
    return rank->is_unrecorded ? STATE_UNKNOWN : STATE_COMPUTING;
}

/* All but whom it waits for. */
static struct rank_stand look_at(const struct call_ledger *ledger, uint32_t node)
{
    const struct rank_account *rank = &ledger->ranks[node];
    const struct activity *activity = &ledger->activities->nodes[node];
    struct rank_stand stand = {.finding = {.node = node,
                                           .state = state_of(rank, activity),
                                           .since_ns = activity->since_ns,
                                           .until_ns = NEVER,
                                           .step = activity->step,
                                           .waits_for = NO_NODE,
                                           .busy_link = NO_NODE}};
    struct finding *finding = &stand.finding;
    for (size_t i = rank->open.count; i-- > 0;)
        if (rank->open.items[i].is_awaited) stand.call = rank->open.items[i];
    if (rank->standing != STANDING_RUNNING && finding->state != STATE_WAITING) {
        finding->since_ns = rank->standing_ns;
        finding->fault = rank->standing_fault;
    } else if (finding->state == STATE_NOT_STARTED) {
        const int64_t start_ns = description_start_ns(ledger->activities->description, node);
        finding->until_ns = start_ns > 0 ? start_ns : NEVER;
    } else if (finding->state == STATE_UNKNOWN) {
        finding->since_ns = NEVER;
        stand.is_doubtful = true;
    } else if (finding->state != STATE_WAITING && finding->state != STATE_FINISHED) {
        finding->fault = activity->fault;
        if (activity->doing != DOING_NOTHING && activity->until_ns > activity->since_ns)
            finding->until_ns = activity->until_ns;
        if (activity->doing == DOING_WORK) finding->work = activity->work;
    }
    return stand;
}

static bool is_down(enum node_state state)
{
    return state == STATE_CRASHED || state == STATE_PAUSED || state == STATE_NOT_STARTED;
}

/* The reasons why a call is not complete, the likeliest first. */
enum holdup_kind { HELD_ABSENT, HELD_CUT_OFF, HELD_UNREACHED, HELD_QUEUED, HOLDUP_KINDS };

struct roll_call {
    struct node_set held[HOLDUP_KINDS];
    uint32_t completed, unfinished, unknown;
};

static void note_absent(const struct collective_waits *waits, struct wait_rules rules,
                        uint32_t node, struct roll_call *roll)
{
    const bool is_unknown = waits->stands[node].finding.state == STATE_UNKNOWN;
    roll->unknown += is_unknown;
    if (!is_unknown || rules.follows_unknown) node_set_append(&roll->held[HELD_ABSENT], node);
}

/* `call` is the node's own part, or NULL if it has completed that. */
static void note_entered(const struct collective_waits *waits, struct wait_rules rules,
                         uint32_t node, const struct rank_call *call, struct roll_call *roll)
{
    const struct rank_account *rank = &waits->ledger->ranks[node];
    const enum node_state state = waits->stands[node].finding.state;
    *(call ? &roll->unfinished : &roll->completed) += 1;
    if (!call || rules.is_running) return;
    if (is_down(state) || state == STATE_FINISHED)
        node_set_append(&roll->held[HELD_ABSENT], node);
    else if (rank->hit.fault > 0 && rank->hit.until_ns >= rules.now_ns)
        node_set_append(&roll->held[rank->is_hit_its_own ? HELD_CUT_OFF : HELD_UNREACHED], node);
    else if (!call->is_awaited && waits->history != HISTORY_LIVE)
        node_set_append(&roll->held[HELD_QUEUED], node);
}

static void call_members(const struct collective_waits *waits, struct wait_rules rules,
                         const struct rank_call *call, struct roll_call *roll)
{
    const struct known_group *group = call->known->group;
    for (uint32_t i = 0; i < group->group.size; i++) {
        const uint32_t node = (uint32_t)group->group.members[i];
        const struct rank_account *rank = &waits->ledger->ranks[node];
        const struct rank_call *own = NULL;
        for (size_t at = 0; at < rank->open.count && !own; at++) {
            const struct rank_call *open = &rank->open.items[at];
            if (open->known->group == group && open->sequence == call->sequence &&
                operation_is_collective(call_kind(open)))
                own = open;
        }
        if (group->progress[i].entered < call->sequence)
            note_absent(waits, rules, node, roll);
        else
            note_entered(waits, rules, node, own, roll);
    }
}

const struct rank_call *collective_waits_partner(const struct collective_waits *waits,
                                                 uint32_t node, const struct rank_call *call)
{
    const struct rank_account *peer = &waits->ledger->ranks[call->peer];
    const bool counts_hold = waits->history != HISTORY_PARTIAL && !peer->takes_any_sender;
    for (size_t i = 0; i < peer->open.count; i++) {
        const struct rank_call *open = &peer->open.items[i];
        if (operation_is_point_to_point(call_kind(open)) && call_kind(open) != call_kind(call) &&
            open->known->group == call->known->group &&
            open->known->operation.tag == call->known->operation.tag &&
            (open->peer == node || open->peer == NO_NODE) &&
            (!counts_hold || open->ordinal == call->ordinal))
            return open;
    }
    return NULL;
}

static void call_pair(const struct collective_waits *waits, struct wait_rules rules, uint32_t node,
                      const struct rank_call *call, struct roll_call *roll)
{
    const struct call_ledger *ledger = waits->ledger;
    const struct rank_call *partner = collective_waits_partner(waits, node, call);
    /* A recv from anyone is counted under no sender, so the counts of such a rank prove little. */
    const bool is_uncounted =
        ledger->ranks[call_kind(call) == OP_SEND ? call->peer : node].takes_any_sender;
    const bool has_come =
        waits->history != HISTORY_PARTIAL &&
        (is_uncounted ? rules.is_running
                      : call_ledger_count_partners(ledger, node, call) >= call->ordinal);
    if (node < call->peer) note_entered(waits, rules, node, call, roll);
    if (partner || has_come)
        note_entered(waits, rules, call->peer, partner, roll);
    else
        note_absent(waits, rules, call->peer, roll);
    if (node > call->peer) note_entered(waits, rules, node, call, roll);
}

/* Any member might end this wait. So it is put down to those that are plainly unwell, or to the one
 * that is not waiting too, or to all if all are. */
static void call_anyone(const struct collective_waits *waits, struct wait_rules rules,
                        const struct rank_call *call, struct roll_call *roll)
{
    const struct group *group = &call->known->group->group;
    struct node_set unwell = {0};
    struct node_set free_ranks = {0};
    for (uint32_t i = 0; i < group->size; i++) {
        const uint32_t node = (uint32_t)group->members[i];
        const enum node_state state = waits->stands[node].finding.state;
        if (is_down(state) || state == STATE_STUCK) node_set_append(&unwell, node);
        if (state != STATE_WAITING) node_set_append(&free_ranks, node);
    }
    const bool is_circle = free_ranks.count == 0 && call_kind(call) != OP_WAIT;
    for (uint32_t i = 0; i < group->size; i++) {
        const uint32_t node = (uint32_t)group->members[i];
        const bool is_suspect =
            free_ranks.count == 1 || waits->stands[node].finding.state == STATE_UNKNOWN;
        if (unwell.count > 0 ? node_set_has(&unwell, node)
                             : is_circle || (is_suspect && node_set_has(&free_ranks, node)))
            note_absent(waits, rules, node, roll);
    }
    node_set_free(&unwell);
    node_set_free(&free_ranks);
}

static struct holdup find_holdup(const struct collective_waits *waits, struct wait_rules rules,
                                 uint32_t node, const struct rank_call *call)
{
    struct roll_call roll = {0};
    if (operation_is_collective(call_kind(call)))
        call_members(waits, rules, call, &roll);
    else if (call->peer != NO_NODE && call_kind(call) == OP_WAIT)
        node_set_append(&roll.held[HELD_ABSENT], call->peer);
    else if (call->peer != NO_NODE && operation_is_point_to_point(call_kind(call)))
        call_pair(waits, rules, node, call, &roll);
    else if (!rules.is_running)
        call_anyone(waits, rules, call, &roll);

    /* When one rank fails inside a collective, others can be left in it too. Only a minority that
     * is left is sure to be at fault. */
    struct holdup holdup = {.leaves_behind = !rules.is_running && roll.completed > 0 &&
                                             roll.unfinished <= roll.completed};
    for (size_t kind = 0; kind < HOLDUP_KINDS; kind++) {
        const bool explains = kind != HELD_QUEUED || !holdup.leaves_behind;
        if (holdup.nodes.count == 0 && roll.held[kind].count > 0 && explains)
            holdup.nodes = roll.held[kind];
        else
            node_set_free(&roll.held[kind]);
    }
    /* Others may finish a broadcast or a reduce without a member that has not come. */
    if (roll.unknown > 0 && !operation_needs_all(call_kind(call))) holdup.leaves_behind = false;
    return holdup;
}

/* All who wait in one collective share a meeting, and so do all who wait for anyone in a group. */
static uint32_t meeting_for(struct collective_waits *waits, struct wait_rules rules, uint32_t node,
                            const struct rank_call *call)
{
    const bool is_collective = operation_is_collective(call_kind(call));
    const uint64_t key = (uint64_t)call->known->group->number << 33 |
                         (uint64_t)is_collective << 32 |
                         (is_collective ? call->sequence : call_kind(call));
    int64_t unshared = 0;
    int64_t *number =
        is_collective || call->peer == NO_NODE ? id_map_at(&waits->holdup_numbers, key) : &unshared;
    if (*number == 0) {
        VECTOR_PUSH(waits->holdups, find_holdup(waits, rules, node, call));
        *number = (int64_t)waits->holdups.count;
    }
    return (uint32_t)*number;
}

/* Of the calls that it awaits together, the first that someone holds up explains its wait. */
static void follow_wait(struct collective_waits *waits, struct wait_rules rules, uint32_t node)
{
    const struct rank_account *rank = &waits->ledger->ranks[node];
    struct rank_stand *stand = &waits->stands[node];
    for (size_t i = 0; i < rank->open.count && stand->finding.meeting == 0; i++) {
        const struct rank_call *call = &rank->open.items[i];
        if (!call->is_awaited) continue;
        const uint32_t meeting = meeting_for(waits, rules, node, call);
        const struct holdup *holdup = &waits->holdups.items[meeting - 1];
        if (holdup->nodes.count > 0 || holdup->leaves_behind) stand->call = *call;
        stand->is_left_behind = holdup->nodes.count == 0 && !rank->is_unrecorded &&
                                (stand->is_left_behind || holdup->leaves_behind);
        if (holdup->nodes.count > 0) stand->finding.meeting = meeting;
    }
    stand->is_doubtful = stand->finding.meeting == 0 && !stand->is_left_behind;
    if (stand->is_doubtful) stand->finding.since_ns = NEVER; /* The least deep of roots. */
}

/* A rank that its own call waits for has lost a message. */
static void mark_cut_off(struct collective_waits *waits, uint32_t node)
{
    struct finding *finding = &waits->stands[node].finding;
    const struct message_fault *hit = &waits->ledger->ranks[node].hit;
    if (finding->meeting == 0 || hit->fault == 0 ||
        !node_set_has(&waits->holdups.items[finding->meeting - 1].nodes, node))
        return;
    finding->state = STATE_CUT_OFF;
    finding->meeting = 0;
    finding->message_fault = *hit;
    finding->fault = hit->fault;
    finding->since_ns = hit->time_ns;
    finding->until_ns = hit->until_ns;
}

void collective_waits_survey(struct collective_waits *waits, struct wait_rules rules)
{
    const uint32_t nodes = waits->ledger->nodes;
    forget_holdups(waits);
    for (uint32_t node = 0; node < nodes; node++)
        waits->stands[node] = look_at(waits->ledger, node);
    for (uint32_t node = 0; node < nodes; node++)
        if (waits->stands[node].finding.state == STATE_WAITING) follow_wait(waits, rules, node);
    for (uint32_t node = 0; node < nodes; node++) mark_cut_off(waits, node);
}

uint32_t collective_waits_open_dispute(struct collective_waits *waits,
                                       const struct node_set *dissenters)
{
    VECTOR_PUSH(waits->holdups, (struct holdup){node_set_copy(dissenters, UINT32_MAX)});
    return (uint32_t)waits->holdups.count;
}

void collective_waits_join_dispute(struct collective_waits *waits, uint32_t meeting, uint32_t node,
                                   struct rank_call call)
{
    struct rank_stand *stand = &waits->stands[node];
    const bool dissents = node_set_has(&waits->holdups.items[meeting - 1].nodes, node);
    *stand = (struct rank_stand){
        .finding = {.node = node,
                    .state = call_kind(&call) == OP_REPLICA ? STATE_COMPUTING : STATE_WAITING,
                    .since_ns = call.entered_ns,
                    .until_ns = NEVER,
                    .step = stand->finding.step,
                    .waits_for = NO_NODE,
                    .meeting = dissents ? 0 : meeting,
                    .busy_link = NO_NODE},
        .call = call};
}
