#include "sim/evidence/playback.h"

#include "sim/evidence/settlement.h"
#include "src/base/duration.h"

#include <string.h>

enum { BATCH_SIZE = 256 };

/* A rank's next event: its entry into a call, or the end of that. */
struct play_cursor {
    int64_t time_ns;
    uint32_t rank;
    uint32_t event; /* Twice the call's place, and 1 more for its end. */
};

struct player {
    const struct evidence *evidence;
    struct sink *sink;
    int64_t now_ns;
    uint32_t updates;
    uint64_t *group_ids, *operation_ids; /* 0 until it is defined. */
    size_t *awaited;                     /* By rank. */
    struct observation batch[BATCH_SIZE];
    size_t batched;
};

static void flush(struct player *player)
{
    player->sink->take(player->sink, player->batch, player->batched);
    player->batched = 0;
}

static void emit(struct player *player, struct observation observation)
{
    observation.time_ns = player->now_ns;
    player->batch[player->batched++] = observation;
    if (player->batched == BATCH_SIZE) flush(player);
}

#define EMIT(player, who, ...) \
    emit((player), (struct observation){.node = (who), .kind = __VA_ARGS__})

static uint64_t define(struct player *player, struct payload *definition)
{
    const uint64_t id = definition_id(definition);
    EMIT(player, 0, OBS_DEFINED, .payload = definition);
    return id;
}

/* A rank that says only that it waited may have been waiting for a server. */
static uint64_t group_id(struct player *player, uint32_t number)
{
    if (player->group_ids[number]) return player->group_ids[number];
    const struct recorded_group *group = &player->evidence->groups.items[number];
    const uint32_t servers = player->evidence->servers;
    const uint32_t first = *group->name ? 0 : servers;
    const uint32_t size = first + (uint32_t)group->members.count;
    uint64_t *members = NEW_UNSET(uint64_t, size);
    for (uint32_t i = 0; i < size; i++)
        members[i] = i < first ? i : servers + group->members.items[i - first];
    player->group_ids[number] = define(
        player, group_encode(&(struct group){group->name, group->description, size, members}));
    free(members);
    return player->group_ids[number];
}

static uint64_t operation_id(struct player *player, uint32_t number)
{
    if (player->operation_ids[number]) return player->operation_ids[number];
    const struct recorded_operation *recorded = &player->evidence->operations.items[number];
    const struct operation operation = {.group = group_id(player, recorded->group),
                                        .kind = recorded->kind,
                                        .elements = recorded->elements,
                                        .dtype = recorded->dtype,
                                        .detail = recorded->detail,
                                        .bytes = recorded->bytes,
                                        .source = recorded->source,
                                        .stack = recorded->stack};
    return player->operation_ids[number] = define(player, operation_encode(&operation));
}

static struct observation describe_call(struct player *player, uint32_t rank,
                                        const struct recorded_call *call)
{
    const uint32_t servers = player->evidence->servers;
    return (struct observation){.operation = operation_id(player, call->operation),
                                .node = servers + rank,
                                .peer = call->peer == NO_RANK ? NO_NODE : servers + call->peer,
                                .sequence = call->sequence};
}

static void emit_as(struct player *player, struct observation call, enum observation_kind kind)
{
    call.kind = (uint8_t)kind;
    emit(player, call);
}

static void go_on_working(struct player *player, uint32_t rank, size_t calls_done)
{
    const struct evidence *evidence = player->evidence;
    const struct recorded_rank *own = &evidence->ranks.items[rank];
    const uint32_t node = evidence->servers + rank;
    if (evidence->is_from_traces && calls_done > player->updates)
        EMIT(player, 0, OBS_UPDATED, .step = player->updates = (uint32_t)calls_done);
    if (evidence->is_from_traces && calls_done < own->calls.count)
        EMIT(player, node, OBS_STEP, .step = (uint32_t)calls_done + 1);
    const bool comes_late = calls_done == own->calls.count && own->late_ns > 0;
    EMIT(player, node, OBS_WORKING, .until_ns = comes_late ? own->late_ns : NEVER);
}

static void play_event(struct player *player, struct play_cursor cursor)
{
    const struct recorded_rank *rank = &player->evidence->ranks.items[cursor.rank];
    const size_t place = cursor.event / 2;
    const struct recorded_call *call = &rank->calls.items[place];
    const struct observation described = describe_call(player, cursor.rank, call);
    size_t *awaited = &player->awaited[cursor.rank];
    if (cursor.event % 2 == 0) {
        emit_as(player, described, OBS_ENTERED);
        if (place == *awaited + 1 && call->is_batched && call->state == CALL_UNFINISHED)
            *awaited = place;
        if (place == *awaited || (place < *awaited && call->state == CALL_COMPLETED &&
                                  call->ended_ns > call->entered_ns))
            emit_as(player, described, OBS_AWAITING);
        return;
    }
    emit_as(player, described, OBS_COMPLETED);
    if (place < *awaited) go_on_working(player, cursor.rank, place + 1);
}

/* False if the rank has no more. */
static bool advance(const struct evidence *evidence, struct play_cursor *cursor)
{
    const struct recorded_rank *rank = &evidence->ranks.items[cursor->rank];
    const bool has_end =
        cursor->event % 2 == 0 && rank->calls.items[cursor->event / 2].state == CALL_COMPLETED;
    cursor->event = has_end ? cursor->event + 1 : (cursor->event | 1) + 1;
    if (cursor->event / 2 == rank->calls.count) return false;
    const struct recorded_call *call = &rank->calls.items[cursor->event / 2];
    cursor->time_ns = has_end ? call->ended_ns : call->entered_ns;
    return true;
}

/* At one moment, entries come before ends. */
static bool is_before(const struct play_cursor *a, const struct play_cursor *b)
{
    if (a->time_ns != b->time_ns) return a->time_ns < b->time_ns;
    return a->event % 2 != b->event % 2 ? a->event % 2 == 0 : a->rank < b->rank;
}

static void sift_down(struct play_cursor *heap, size_t count, size_t at)
{
    const struct play_cursor moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &moving)) break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static void play_calls(struct player *player)
{
    const struct evidence *evidence = player->evidence;
    struct play_cursor *heap = NEW_UNSET(struct play_cursor, evidence->ranks.count);
    size_t count = 0;
    for (uint32_t rank = 0; rank < evidence->ranks.count; rank++)
        if (evidence->ranks.items[rank].calls.count > 0)
            heap[count++] =
                (struct play_cursor){evidence->ranks.items[rank].calls.items[0].entered_ns, rank};
    for (size_t i = count; i-- > 0;) sift_down(heap, count, i);
    while (count > 0) {
        player->now_ns = MAX(player->now_ns, heap[0].time_ns);
        play_event(player, heap[0]);
        if (!advance(evidence, &heap[0])) heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
    free(heap);
}

static void start_nodes(struct player *player)
{
    const struct evidence *evidence = player->evidence;
    for (uint32_t node = 0; node < evidence->servers + evidence->ranks.count; node++) {
        const bool is_recorded = node >= evidence->servers &&
                                 evidence->ranks.items[node - evidence->servers].is_recorded;
        EMIT(player, node, OBS_STARTED);
        if (!is_recorded) EMIT(player, node, OBS_STANDING, .standing = STANDING_UNRECORDED);
    }
    for (uint32_t number = 0; number < evidence->ranks.count; number++) {
        const struct recorded_rank *rank = &evidence->ranks.items[number];
        player->awaited[number] = rank_awaited_call(rank);
        if (rank->is_recorded && (rank->calls.count > 0 || !evidence->is_from_traces))
            go_on_working(player, number, 0);
        for (size_t i = 0; i < rank->progress.count; i++) {
            const struct recorded_progress progress = rank->progress.items[i];
            const struct observation call = {
                .operation = define(player, operation_encode(&(struct operation){
                                                group_id(player, progress.group), OP_UNKNOWN})),
                .node = evidence->servers + number,
                .peer = NO_NODE,
                .sequence = progress.completed};
            emit_as(player, call, OBS_ENTERED);
            emit_as(player, call, OBS_COMPLETED);
        }
    }
}

static void stand(struct player *player, uint32_t node, enum rank_standing standing,
                  const char *detail)
{
    const uint64_t place =
        define(player, operation_encode(&(struct operation){.kind = OP_NONE, .detail = detail}));
    EMIT(player, node, OBS_STANDING, .standing = (uint8_t)standing, .operation = place);
}

/* Returns whether any rank died. */
static bool play_fates(struct player *player)
{
    const struct evidence *evidence = player->evidence;
    bool has_death = false;
    for (uint32_t number = 0; number < evidence->ranks.count; number++) {
        const struct recorded_rank *rank = &evidence->ranks.items[number];
        if (rank->missed_by) stand(player, evidence->servers + number, STANDING_BLOCKED, NULL);
        if (!rank->death) continue;
        const char *detail = rank->death->detail;
        char *words = rank->death->kind == NOTE_KILLED
                          ? text_format("signal %s", detail + (*detail == '-'))
                          : text_copy(detail);
        stand(player, evidence->servers + number, STANDING_RAISED, words);
        free(words);
        has_death = true;
    }
    for (size_t i = 0; i < evidence->notes.count; i++)
        if (evidence->notes.items[i].kind == NOTE_MISSES_SERVER &&
            evidence->notes.items[i].named != NO_RANK)
            stand(player, evidence->notes.items[i].named, STANDING_BLOCKED, NULL);
    return has_death;
}

void evidence_play(const struct evidence *evidence, struct sink *sink)
{
    struct player player = {evidence, sink,
                            .group_ids = NEW_ARRAY(uint64_t, evidence->groups.count),
                            .operation_ids = NEW_ARRAY(uint64_t, evidence->operations.count),
                            .awaited = NEW_ARRAY(size_t, evidence->ranks.count)};
    start_nodes(&player);
    play_calls(&player);
    player.now_ns = MAX(player.now_ns, evidence->end_ns);
    const bool has_death = play_fates(&player);
    if (evidence->failed_rank != NO_RANK) {
        const struct recorded_rank *rank = &evidence->ranks.items[evidence->failed_rank];
        struct observation failed = describe_call(&player, evidence->failed_rank,
                                                  &rank->calls.items[rank_awaited_call(rank)]);
        failed.failure = (uint8_t)evidence->failure;
        emit_as(&player, failed, OBS_FAILED);
    }
    flush(&player);
    enum outcome outcome = evidence->is_still_moving ? OUTCOME_STOPPED : OUTCOME_COMPLETED;
    if (evidence->has_trouble)
        outcome = has_death || evidence->failed_rank != NO_RANK ? OUTCOME_ABORTED : OUTCOME_HUNG;
    sink->close(sink, (struct verdict){outcome, player.now_ns, true});
    free(player.group_ids);
    free(player.operation_ids);
    free(player.awaited);
}
