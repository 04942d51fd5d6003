/* Adds what the logs say to each rank's account. A dump knows better, where there is one. */
#include "sim/evidence/settlement.h"

#include "src/base/duration.h"

#include <string.h>

#define FOR_EACH_NOTE(note, evidence)                             \
    for (const struct log_note *(note) = (evidence)->notes.items; \
         (note) && (note) < (evidence)->notes.items + (evidence)->notes.count; (note)++)

static struct recorded_rank *writer_of(const struct evidence *evidence, const struct log_note *note)
{
    return note->rank == NO_RANK ? NULL : &evidence->ranks.items[note->rank];
}

/* A rank that says that it waited was alive to the end, whatever it printed before. */
void settle_deaths(struct evidence *evidence)
{
    bool has_complaint = false;
    const struct log_note *unowned_error = NULL;
    FOR_EACH_NOTE(note, evidence)
    {
        struct recorded_rank *rank = writer_of(evidence, note);
        evidence->has_trouble |= note->kind != NOTE_PROGRESS;
        has_complaint |= note_is_complaint(note);
        if (!rank && note->kind == NOTE_RAISED && !unowned_error) unowned_error = note;
        if (!rank || !note_is_complaint(note)) continue;
        if (!rank->complaint || note->kind < rank->complaint->kind) rank->complaint = note;
    }
    bool has_death = false;
    FOR_EACH_NOTE(note, evidence)
    {
        struct recorded_rank *rank = writer_of(evidence, note);
        if (!rank || rank->complaint || (note->kind != NOTE_RAISED && note->kind != NOTE_KILLED))
            continue;
        if (!rank->death || note->kind == NOTE_RAISED) rank->death = note;
        has_death = true;
    }
    /* Where nobody waited, the first to exit is the one whose error is in the log. */
    FOR_EACH_NOTE(note, evidence)
    if (note->kind == NOTE_EXITED_FIRST && note->rank != NO_RANK && unowned_error &&
        !has_complaint && !has_death)
        writer_of(evidence, note)->death = unowned_error;
}

static void add_unfinished(struct evidence *evidence, struct recorded_rank *rank,
                           struct recorded_operation operation, uint32_t sequence)
{
    const struct recorded_call call = {
        evidence->end_ns, evidence->end_ns, evidence_operation(evidence, operation),
        sequence,         NO_RANK,          .state = CALL_UNFINISHED};
    VECTOR_PUSH(rank->calls, call);
}

/* Older lines give no group, or only the rank's own number for it. Those tell nothing, unless no
 * rank has another place in its group than in the job. Returns NO_RANK if it is unknown. */
static uint32_t find_group(struct evidence *evidence, const struct log_note *note, bool is_flat)
{
    if (!note->group || note->is_local_group) {
        if (!is_flat || evidence->dumps > 0) return NO_RANK;
        return evidence_group(evidence, note->group ? note->group : "0", "", "", 0);
    }
    for (uint32_t g = 0; g < evidence->groups.count && evidence->dumps > 0; g++) {
        const struct recorded_group *group = &evidence->groups.items[g];
        for (size_t i = 0; group->name == note->group && i < group->members.count; i++)
            if (group->members.items[i] == note->rank) return g;
    }
    const char *members = note->members ? note->members : "";
    return evidence_group(evidence, note->group,
                          note->group_description ? note->group_description : "", members,
                          strlen(members));
}

/* The watchdog gives the call in one line, and its group in the next. */
static void add_timed_out_call(struct evidence *evidence, const struct log_note *note,
                               const struct log_note *status, bool is_flat)
{
    const uint32_t group = find_group(evidence, status && !note->group ? status : note, is_flat);
    if (group == NO_RANK) return;
    add_unfinished(evidence, writer_of(evidence, note),
                   (struct recorded_operation){group, note->operation, note->elements,
                                               .timeout_ns = note->timeout_ns},
                   note->sequence);
}

/* One whose work is all done, and is short of a call that others wait in, has not entered that. */
static void add_logged_progress(struct evidence *evidence, bool is_flat)
{
    struct id_map awaited = {0};
    for (size_t i = 0; i < evidence->ranks.count; i++) {
        const struct recorded_rank *rank = &evidence->ranks.items[i];
        if (rank->calls.count == 0 ||
            rank->calls.items[rank->calls.count - 1].state != CALL_UNFINISHED)
            continue;
        const struct recorded_call *call = &rank->calls.items[rank_awaited_call(rank)];
        int64_t *last = id_map_at(&awaited, evidence_operation_of(evidence, call)->group);
        if (operation_is_collective(evidence_operation_of(evidence, call)->kind))
            *last = MAX(*last, call->sequence);
    }
    FOR_EACH_NOTE(note, evidence)
    {
        struct recorded_rank *rank = writer_of(evidence, note);
        if (note->kind != NOTE_PROGRESS || !rank || rank->is_recorded || rank->calls.count > 0 ||
            rank->complaint)
            continue;
        const uint32_t group = find_group(evidence, note, is_flat);
        if (group == NO_RANK) continue;
        if (note->enqueued > note->completed) {
            add_unfinished(evidence, rank, (struct recorded_operation){group, OP_UNKNOWN},
                           note->completed + 1);
        } else if (note->completed < id_map_get(&awaited, group)) {
            VECTOR_PUSH(rank->progress, (struct recorded_progress){group, note->completed});
            rank->is_recorded = true;
        }
    }
    id_map_free(&awaited);
}

void settle_logged_calls(struct evidence *evidence)
{
    bool is_flat = true;
    struct id_map statuses = {
        0}; /* A note's number, by its rank and the call that it is stuck at. */
    FOR_EACH_NOTE(note, evidence)
    {
        is_flat &= note->group_rank == NO_RANK || note->group_rank == note->rank;
        if (note->kind != NOTE_PROGRESS || note->enqueued <= note->completed) continue;
        int64_t *number = id_map_at(&statuses, (uint64_t)note->rank << 32 | (note->completed + 1));
        if (*number == 0) *number = note - evidence->notes.items + 1;
    }
    FOR_EACH_NOTE(note, evidence)
    {
        const struct recorded_rank *rank = writer_of(evidence, note);
        if (note->kind != NOTE_TIMED_OUT || !rank || rank->dump || rank->calls.count > 0 ||
            note->sequence == 0 || !operation_is_collective(note->operation))
            continue;
        const int64_t status = id_map_get(&statuses, (uint64_t)note->rank << 32 | note->sequence);
        add_timed_out_call(evidence, note, status ? &evidence->notes.items[status - 1] : NULL,
                           is_flat);
    }
    id_map_free(&statuses);
    add_logged_progress(evidence, is_flat);
}

/* A group of the whole job, apart from its real collectives. */
static uint32_t stand_in_group(struct evidence *evidence)
{
    const uint32_t number = evidence_group(evidence, "", "", "all", strlen("all"));
    struct recorded_group *group = &evidence->groups.items[number];
    if (group->members.count != evidence->ranks.count) group->members.count = 0;
    for (uint32_t rank = (uint32_t)group->members.count; rank < evidence->ranks.count; rank++)
        VECTOR_PUSH(group->members, rank);
    return number;
}

static void add_fingerprints(struct evidence *evidence, bool is_hearsay)
{
    FOR_EACH_NOTE(note, evidence)
    {
        struct recorded_rank *rank = writer_of(evidence, note);
        if (note->kind != NOTE_FINGERPRINT || note->is_hearsay != is_hearsay || !rank ||
            rank_has_unfinished(rank))
            continue;
        char *detail = text_format("collective %u", note->sequence + 1);
        add_unfinished(evidence, rank,
                       (struct recorded_operation){
                           stand_in_group(evidence),
                           operation_is_collective(note->operation) ? note->operation : OP_UNKNOWN,
                           .dtype = note->detail, .detail = evidence_string(evidence, detail)},
                       1);
        free(detail);
    }
}

/* Horovod lists each rank with the tensors that it has not submitted. If all ranks are listed, and
 * no tensor is on every list, then they submit different ones. */
static bool add_tensor_dispute(struct evidence *evidence)
{
    const char *first = NULL;
    bool is_common = true;
    for (size_t i = 0; i < evidence->ranks.count; i++) {
        const struct log_note *note = evidence->ranks.items[i].missed_by;
        if (!note || !note->detail) return false;
        if (!first) first = note->detail;
        char *tensor = text_copy_part(first, strcspn(first, ","));
        is_common &= strstr(note->detail, tensor) != NULL;
        free(tensor);
    }
    for (size_t i = 0; i < evidence->ranks.count && !is_common; i++) {
        struct recorded_rank *rank = &evidence->ranks.items[i];
        char *detail = text_format("it has not submitted %s", rank->missed_by->detail);
        if (!rank_has_unfinished(rank))
            add_unfinished(evidence, rank,
                           (struct recorded_operation){stand_in_group(evidence), OP_ALL_REDUCE,
                                                       .detail = evidence_string(evidence, detail)},
                           1);
        free(detail);
    }
    return !is_common;
}

static void settle_accusations(struct evidence *evidence)
{
    FOR_EACH_NOTE(note, evidence)
    if (note->kind == NOTE_MISSES_RANK && note->named != NO_RANK &&
        !evidence->ranks.items[note->named].missed_by)
        evidence->ranks.items[note->named].missed_by = note;
    add_tensor_dispute(evidence);
    /* One that is missed here may be waiting there. */
    for (size_t i = 0; i < evidence->ranks.count; i++) {
        struct recorded_rank *rank = &evidence->ranks.items[i];
        if (rank->death || rank_has_unfinished(rank) ||
            (rank->complaint && rank->complaint->kind == NOTE_TIMED_OUT))
            rank->missed_by = NULL;
    }
}

/* Silence points to a rank only if its words would have been seen, and been known for its own. */
static bool silence_misleads(const struct evidence *evidence)
{
    if (evidence->dumps == 0 && evidence->unusable.count > 0) return true;
    FOR_EACH_NOTE(note, evidence)
    {
        if (note->kind == NOTE_MISSES_SERVER) return true;
        if (evidence->dumps == 0 && note->rank == NO_RANK && note->kind <= NOTE_LOST_PEER)
            return true;
    }
    for (size_t i = 0;
         i < evidence->ranks.count && evidence->dumps == 0 && !evidence->has_shared_log; i++)
        if (!evidence->ranks.items[i].has_log && !evidence->ranks.items[i].complaint) return true;
    return false;
}

static void choose_failure(struct evidence *evidence)
{
    static const struct {
        enum call_failure failure;
        int weight;
    } meanings[] = {
        [NOTE_TIMED_OUT] = {FAILURE_TIMEOUT, 2},     [NOTE_LOST_PEER] = {FAILURE_PEER_LOST, 1},
        [NOTE_SAW_MISMATCH] = {FAILURE_MISMATCH, 3}, [NOTE_MISSES_RANK] = {FAILURE_TIMEOUT, 0},
        [NOTE_MISSES_SERVER] = {FAILURE_TIMEOUT, 0}, [NOTE_FINGERPRINT] = {FAILURE_MISMATCH, 3}};
    int weight = 0;
    int64_t deadline_ns = NEVER;
    bool has_latecomer = false;
    for (size_t i = 0; i < evidence->ranks.count; i++)
        has_latecomer |= evidence->ranks.items[i].late_ns > 0;
    for (uint32_t number = 0; number < evidence->ranks.count; number++) {
        const struct recorded_rank *rank = &evidence->ranks.items[number];
        const struct log_note *note = rank->complaint;
        if (rank->death || !rank_has_unfinished(rank) || (!note && !has_latecomer)) continue;
        const size_t meaning = note ? note->kind : NOTE_TIMED_OUT;
        const int own =
            meaning == NOTE_MISSES_RANK && note->timeout_ns > 0 ? 2 : meanings[meaning].weight;
        const struct recorded_call *call = &rank->calls.items[rank_awaited_call(rank)];
        const int64_t timeout_ns = note && note->timeout_ns
                                       ? note->timeout_ns
                                       : evidence_operation_of(evidence, call)->timeout_ns;
        const int64_t due_ns =
            call->entered_ns + (meanings[meaning].failure == FAILURE_TIMEOUT ? timeout_ns : 0);
        if (own == 0 || own < weight || (own == weight && due_ns >= deadline_ns)) continue;
        weight = own;
        deadline_ns = due_ns;
        evidence->failed_rank = number;
        evidence->failure = meanings[meaning].failure;
    }
    if (deadline_ns != NEVER) evidence->end_ns = MAX(evidence->end_ns, MIN(deadline_ns, TIME_MAX));
}

static const char *describe_wait(const struct log_note *complaint)
{
    if (complaint->kind == NOTE_SAW_MISMATCH) return "it was sent what it did not expect";
    return complaint->kind == NOTE_MISSES_RANK ? NULL : complaint->detail;
}

void settle_complaints(struct evidence *evidence)
{
    add_fingerprints(evidence, false);
    add_fingerprints(evidence, true);
    settle_accusations(evidence);
    evidence->is_still_moving &= !evidence->has_trouble;
    for (size_t i = 0; i < evidence->ranks.count; i++) {
        struct recorded_rank *rank = &evidence->ranks.items[i];
        const bool has_call = rank_has_unfinished(rank);
        evidence->has_trouble |= has_call && !evidence->is_still_moving;
        /* A rank that comes back to find the others gone complains too. */
        if (!rank->complaint || has_call || rank->late_ns > 0 || rank->missed_by) continue;
        add_unfinished(evidence, rank,
                       (struct recorded_operation){stand_in_group(evidence), OP_WAIT,
                                                   .timeout_ns = rank->complaint->timeout_ns,
                                                   .detail = describe_wait(rank->complaint)},
                       0);
    }
    evidence->spares_silent = silence_misleads(evidence);
    choose_failure(evidence);
    if (evidence->is_still_moving)
        evidence_warn(
            evidence,
            "some ranks had finished calls that others had yet to make, so the dumps were taken at "
            "different moments of a job that was moving, or are of different runs");
}
