#include "tools/psim/diagnose/saved_calls.h"

#include "sim/data/call_table.h"
#include "sim/text/printable.h"
#include "src/base/duration.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

enum { HISTORY_CALLS = 100 * 1000, CALLS_PER_RANK_LEAST = 8 };

/* A call as all who take part in it make it. */
struct joint_call {
    struct group group;
    struct operation operation;
    int64_t order;
    uint32_t number; /* By which its ranks' compute times are kept. */
    uint32_t step;
    uint32_t from, to; /* Of a send; otherwise NO_NODE. */
};

struct call_writer {
    const struct evidence *evidence;
    const struct collective_checks *checks;
    struct text table;
    struct id_map group_names; /* Each group's 1 + how many had its name before it. */
    struct id_map name_uses;
    uint64_t **members; /* By the evidence's groups, and then the world's. */
    VECTOR(struct joint_call) calls;
    struct id_map call_numbers, computes;
    int64_t timeout_ns;
};

static void put_text(struct text *table, const char *text, char ending)
{
    char *shown = printable_copy(text ? text : "");
    const char *cell = text_trim(shown);
    if (*cell) text_add(table, strchr("=+-@", *cell) ? "\"'" : "\"");
    for (const char *c = cell; *c; c++) text_add(table, *c == '"' ? "\"\"" : "%c", *c);
    text_add(table, "%s%c", *cell ? "\"" : "", ending);
    free(shown);
}

/* Defines it at its first use. Names need not be unique or printable in a dump, and must be here.
 */
static struct label name_group(struct call_writer *writer, const struct group *group)
{
    struct label name;
    const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    const int length = (int)MIN(strspn(group->name, plain), 24);
    const uint64_t hash = XXH3_64bits(group->name, (size_t)length);
    const uint64_t whole = XXH3_64bits(group->name, strlen(group->name));
    int64_t *use = id_map_at(
        &writer->group_names,
        XXH3_64bits_withSeed(group->members, group->size * sizeof *group->members, whole));
    const bool is_new = *use == 0;
    if (is_new) *use = ++*id_map_at(&writer->name_uses, hash);
    snprintf(name.text, sizeof name.text, "%.*s", length, group->name);
    if (*use > 1 || length == 0)
        snprintf(name.text + length, sizeof name.text - (size_t)length, "~%u", (unsigned)*use);
    if (!is_new) return name;
    text_add(&writer->table, ",");
    for (uint32_t i = 0, last = 0; i < group->size; i = last + 1) {
        for (last = i;
             last + 1 < group->size && group->members[last + 1] == group->members[last] + 1;)
            last++;
        text_add(&writer->table, "%s%" PRIu64, i > 0 ? " " : "", group->members[i]);
        if (last > i) text_add(&writer->table, "-%" PRIu64, group->members[last]);
    }
    text_add(&writer->table, ",,group,%s,,,,,", name.text);
    put_text(&writer->table, group->description, ',');
    text_add(&writer->table, "\n");
    return name;
}

static void put_row(struct call_writer *writer, const struct joint_call *call, const char *group,
                    struct node_range ranks, int64_t compute_ns)
{
    struct text *table = &writer->table;
    const struct operation *operation = &call->operation;
    const bool is_pair = operation_is_point_to_point(operation->kind);
    const bool is_send = is_pair && ranks.first == call->from;
    const uint32_t peer = is_send ? call->to : call->from;
    text_add(table, "%u,%u", call->step, ranks.first);
    if (ranks.last > ranks.first) text_add(table, "-%u", ranks.last);
    text_add(table, ",%s,%s,%s,", compute_ns > 0 ? label_duration(compute_ns).text : "",
             OPERATION_NAMES[is_send   ? OP_SEND
                             : is_pair ? OP_RECV
                                       : operation->kind],
             group);
    if (is_pair && peer != NO_NODE) text_add(table, "%u", peer);
    text_add(table, operation->elements ? ",%" PRIu64 "," : ",,", operation->elements - 1);
    put_text(table, operation->dtype, ',');
    text_add(table, "%" PRIu64 ",", operation->bytes);
    put_text(table, operation->detail, ',');
    put_text(table, operation->source, '\n');
}

static int64_t compute_of(const struct call_writer *writer, const struct joint_call *call,
                          uint64_t rank)
{
    return id_map_get(&writer->computes, (uint64_t)call->number << 32 | rank);
}

static void put_for_all(struct call_writer *writer, const struct joint_call *call)
{
    const struct label group = name_group(writer, &call->group);
    const uint64_t pair[] = {call->from, call->to};
    const bool is_pair = call->from != NO_NODE;
    const uint64_t *members = is_pair ? pair : call->group.members;
    const uint32_t size = is_pair ? 2 : call->group.size;
    for (uint32_t i = 0, last = 0; i < size; i = last + 1) {
        const int64_t compute_ns = compute_of(writer, call, members[i]);
        for (last = i; !is_pair && last + 1 < size && members[last + 1] == members[last] + 1 &&
                       compute_of(writer, call, members[last + 1]) == compute_ns;)
            last++;
        put_row(writer, call, group.text,
                (struct node_range){(uint32_t)members[i], (uint32_t)members[last]}, compute_ns);
    }
}

static int compare_orders(const void *left, const void *right)
{
    const struct joint_call *a = left;
    const struct joint_call *b = right;
    return a->order != b->order ? (a->order > b->order) - (a->order < b->order)
                                : (a->number > b->number) - (a->number < b->number);
}

/* Writes the latest of them that fit, and forgets all. */
static void put_calls(struct call_writer *writer, size_t most_rows)
{
    if (writer->calls.count > 0)
        qsort(writer->calls.items, writer->calls.count, sizeof *writer->calls.items,
              compare_orders);
    size_t first = writer->calls.count;
    for (size_t rows = 0; first > 0 && rows < most_rows; first--)
        rows += writer->calls.items[first - 1].from != NO_NODE
                    ? 2
                    : writer->calls.items[first - 1].group.size;
    for (size_t i = first; i < writer->calls.count; i++)
        put_for_all(writer, &writer->calls.items[i]);
    writer->calls.count = 0;
    id_map_free(&writer->call_numbers);
    id_map_free(&writer->computes);
    writer->call_numbers = writer->computes = (struct id_map){0};
}

static bool has_member(const struct group *group, uint32_t rank)
{
    for (uint32_t i = 0; i < group->size; i++)
        if (group->members[i] == rank) return true;
    return false;
}

/* Returns its place in `calls`, or SIZE_MAX if it cannot be played. */
static size_t add_call(struct call_writer *writer, struct joint_call call, uint64_t key,
                       uint32_t rank, uint32_t peer)
{
    const enum operation_kind kind = call.operation.kind;
    const bool is_pair = operation_is_point_to_point(kind);
    if (is_pair ? peer == rank || !has_member(&call.group, peer) : !operation_is_collective(kind))
        return SIZE_MAX;
    call.from = !is_pair ? NO_NODE : kind == OP_SEND ? rank : peer;
    call.to = !is_pair ? NO_NODE : kind == OP_SEND ? peer : rank;
    const uint64_t identity[] = {key, call.from, call.to};
    int64_t *number = id_map_at(&writer->call_numbers, XXH3_64bits(identity, sizeof identity));
    if (*number == 0) {
        call.number = (uint32_t)writer->calls.count;
        VECTOR_PUSH(writer->calls, call);
        *number = (int64_t)writer->calls.count;
    }
    return (size_t)*number - 1;
}

static struct group group_of(struct call_writer *writer, uint32_t number)
{
    const struct recorded_group *group = &writer->evidence->groups.items[number];
    if (!writer->members[number]) {
        writer->members[number] = NEW_UNSET(uint64_t, group->members.count);
        for (size_t i = 0; i < group->members.count; i++)
            writer->members[number][i] = group->members.items[i];
    }
    return (struct group){group->name, group->description, (uint32_t)group->members.count,
                          writer->members[number]};
}

/* Returns the last step. A send stands for its recv too. */
static uint32_t put_history(struct call_writer *writer)
{
    const struct evidence *evidence = writer->evidence;
    const size_t most = MAX(CALLS_PER_RANK_LEAST, HISTORY_CALLS / evidence->ranks.count);
    uint32_t last_step = 1;
    for (uint32_t rank = 0; rank < evidence->ranks.count; rank++) {
        const struct recorded_rank *own = &evidence->ranks.items[rank];
        const struct rank_call *stand =
            writer->checks->scenes ? &writer->checks->scenes[rank].stand.call : NULL;
        const int64_t trouble_ns = stand && stand->known ? stand->entered_ns : NEVER;
        for (size_t i = own->calls.count - MIN(most, own->calls.count); i < own->calls.count; i++) {
            const struct recorded_call *call = &own->calls.items[i];
            const struct recorded_operation *made = evidence_operation_of(evidence, call);
            if (call->state != CALL_COMPLETED || made->kind == OP_RECV ||
                call->entered_ns >= trouble_ns)
                continue;
            const struct joint_call joint = {group_of(writer, made->group),
                                             {.kind = made->kind,
                                              .elements = made->elements,
                                              .dtype = made->dtype,
                                              .bytes = made->bytes,
                                              .source = made->source},
                                             call->ended_ns,
                                             .step = evidence->is_from_traces ? call->sequence : 1};
            const size_t place = add_call(
                writer, joint, (uint64_t)made->group << 32 | call->sequence, rank, call->peer);
            if (place == SIZE_MAX) continue;
            /* Calls that ran side by side are played in turn, which must not make one time out. */
            const int64_t compute_ns =
                call->entered_ns - (i > 0                      ? call[-1].ended_ns
                                    : evidence->is_from_traces ? 0
                                                               : call->entered_ns);
            *id_map_at(&writer->computes, (uint64_t)place << 32 | rank) =
                MIN(compute_ns, writer->timeout_ns / 4);
            last_step = MAX(last_step, joint.step);
        }
    }
    put_calls(writer, 2 * HISTORY_CALLS);
    return last_step;
}

static size_t add_stand(struct call_writer *writer, uint32_t rank, uint32_t step)
{
    const struct rank_call *call = &writer->checks->scenes[rank].stand.call;
    if (!call->known) return SIZE_MAX;
    const uint64_t sequence = operation_is_collective(call_kind(call)) ? call->sequence : 0;
    const struct joint_call joint = {call->known->group->group, call->known->operation,
                                     .step = step};
    return add_call(writer, joint, (uint64_t)call->known->group->number << 32 | sequence, rank,
                    call->peer);
}

/* Each waiting rank must come to its own call before any that it is missing from. So a call is put
 * after those in which its absentees wait. */
static void put_waits(struct call_writer *writer, uint32_t step)
{
    const uint32_t ranks = writer->checks->ledger.nodes;
    size_t *places = NEW_UNSET(size_t, ranks);
    for (uint32_t rank = 0; rank < ranks; rank++) places[rank] = add_stand(writer, rank, step);
    FOR_EACH_NODE (culprit, &writer->checks->blame.nodes) places[culprit] = SIZE_MAX;
    bool has_changed = true;
    for (size_t round = 0; has_changed && round < writer->calls.count; round++) {
        has_changed = false;
        for (size_t i = 0; i < writer->calls.count; i++) {
            struct joint_call *call = &writer->calls.items[i];
            const uint64_t pair[] = {call->from, call->to};
            for (uint32_t m = 0; m < (call->from != NO_NODE ? 2 : call->group.size); m++) {
                const size_t own = places[call->from != NO_NODE ? pair[m] : call->group.members[m]];
                if (own == SIZE_MAX || own == i || writer->calls.items[own].order < call->order)
                    continue;
                call->order = writer->calls.items[own].order + 1;
                has_changed = true;
            }
        }
    }
    free(places);
    put_calls(writer, SIZE_MAX);
}

static bool is_playable(const struct rank_call *call)
{
    return call->known && (operation_is_collective(call_kind(call)) ||
                           (operation_is_point_to_point(call_kind(call)) &&
                            has_member(&call->known->group->group, call->peer)));
}

bool trouble_is_in_calls(const struct collective_checks *checks)
{
    if (!checks->scenes || checks->blame.kind == INCIDENT_NONE || checks->blame.doubt != DOUBT_NONE)
        return false;
    FOR_EACH_NODE (culprit, &checks->blame.nodes)
        if (!is_playable(&checks->scenes[culprit].stand.call)) return false;
    return true;
}

/* Each rank makes the call that it was found in. In a mismatch, a member that was not goes along
 * with the majority, and the other groups are left out. */
static void put_dispute(struct call_writer *writer, uint32_t step)
{
    const struct collective_checks *checks = writer->checks;
    const struct rank_call *odd =
        &checks->scenes[node_set_next(&checks->blame.nodes, 0)].stand.call;
    const struct rank_call *usual = NULL;
    for (uint32_t rank = 0; rank < checks->ledger.nodes && !usual; rank++) {
        const struct rank_call *call = &checks->scenes[rank].stand.call;
        if (is_playable(call) && call->known->group == odd->known->group &&
            call->sequence == odd->sequence && call_kind(call) != OP_UNKNOWN &&
            !node_set_has(&checks->blame.nodes, rank))
            usual = call;
    }
    for (uint32_t rank = 0; rank < checks->ledger.nodes; rank++) {
        const struct rank_call *call = &checks->scenes[rank].stand.call;
        struct joint_call joint = {.step = step};
        const bool joins = !node_set_has(&checks->blame.nodes, rank) &&
                           operation_is_collective(call_kind(odd)) &&
                           group_progress(odd->known->group, rank) && (usual || !is_playable(call));
        if (joins) call = usual ? usual : odd;
        if (!is_playable(call) || (usual && !joins && !node_set_has(&checks->blame.nodes, rank)))
            continue;
        if (!joins || usual)
            joint.operation = call->known->operation;
        else
            joint.operation.kind = OP_UNKNOWN;
        joint.from = call_kind(call) == OP_SEND ? rank : call->peer;
        joint.to = call->peer;
        const struct label group = name_group(writer, &call->known->group->group);
        put_row(writer, &joint, group.text, (struct node_range){rank, rank}, 0);
    }
}

/* In a group of its own, so that it is never mistaken for a recorded call. */
static void put_barrier(struct call_writer *writer, const char *name, uint32_t step)
{
    const uint32_t ranks = (uint32_t)writer->evidence->ranks.count;
    uint64_t *members = NEW_UNSET(uint64_t, ranks);
    for (uint32_t rank = 0; rank < ranks; rank++) members[rank] = rank;
    put_for_all(writer, &(struct joint_call){{name, "added by psim", ranks, members},
                                             {.kind = OP_BARRIER},
                                             .step = step,
                                             .from = NO_NODE});
    free(members);
}

static int64_t find_timeout_ns(const struct evidence *evidence,
                               const struct collective_checks *checks)
{
    const uint32_t witness = checks->witness != NO_NODE ? checks->witness : 0;
    const struct recorded_rank *rank = &evidence->ranks.items[witness];
    const int64_t timeout_ns =
        rank->calls.count > 0
            ? evidence_operation_of(evidence, &rank->calls.items[rank->calls.count - 1])->timeout_ns
            : 0;
    return timeout_ns > 0 ? timeout_ns : 600 * SECOND;
}

struct saved_calls saved_calls_make(const struct evidence *evidence,
                                    const struct collective_checks *checks)
{
    struct call_writer writer = {evidence, checks,
                                 .members = NEW_ARRAY(uint64_t *, evidence->groups.count),
                                 .timeout_ns = find_timeout_ns(evidence, checks)};
    for (size_t i = 0; i < CALL_COLUMNS; i++)
        text_add(&writer.table, "%s%c", CALL_COLUMN_NAMES[i], i + 1 < CALL_COLUMNS ? ',' : '\n');
    uint32_t step = put_history(&writer);
    put_barrier(&writer, "psim", step);
    if (trouble_is_in_calls(checks)) {
        put_dispute(&writer, ++step);
    } else if (checks->scenes) {
        put_waits(&writer, ++step);
        put_barrier(&writer, "psim", step);
    }
    for (size_t i = 0; i < evidence->groups.count; i++) free(writer.members[i]);
    free(writer.members);
    free(writer.calls.items);
    id_map_free(&writer.group_names);
    id_map_free(&writer.name_uses);
    return (struct saved_calls){text_take(&writer.table), step, writer.timeout_ns};
}
