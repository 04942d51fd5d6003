/* Sets the ranks' calls side by side: one clock for all, and which of them never finished. */
#include "sim/evidence/settlement.h"

#include "src/base/duration.h"

enum { SAMPLES_MAX = 63, SAMPLES_LEAST = 3 };

/* One collective, over all ranks. */
struct call_times {
    int64_t entered_ns, ended_ns; /* By the first rank that has it. */
    int64_t first_ns, last_ns;    /* The earliest and latest entry; 0 if nobody has it. */
};

struct group_tally {
    uint32_t first, last; /* Sequences. */
    size_t calls;
    struct call_times *times; /* From `first`; NULL if the sequences are too scattered. */
    uint32_t reached;         /* By all who are known. */
    uint32_t surely_done;     /* The last that all must have entered, since one has completed it. */
    uint32_t first_failed;
    bool has_absentee; /* A member that left no dump. */
};

struct call_tally {
    struct evidence *evidence;
    struct group_tally *groups;
};

/* NULL unless it is a collective that a dump has. */
static struct group_tally *group_of(const struct call_tally *tally,
                                    const struct recorded_call *call)
{
    const struct recorded_operation *operation = evidence_operation_of(tally->evidence, call);
    return call->entry > 0 && operation_is_collective(operation->kind)
               ? &tally->groups[operation->group]
               : NULL;
}

static struct call_times *times_of(const struct call_tally *tally, const struct recorded_call *call)
{
    const struct group_tally *group = group_of(tally, call);
    return group && group->times ? &group->times[call->sequence - group->first] : NULL;
}

#define FOR_EACH_CALL(call, rank)                             \
    for (struct recorded_call * (call) = (rank)->calls.items; \
         (call) && (call) < (rank)->calls.items + (rank)->calls.count; (call)++)
#define FOR_EACH_RANK(rank, evidence)                             \
    for (struct recorded_rank * (rank) = (evidence)->ranks.items; \
         (rank) < (evidence)->ranks.items + (evidence)->ranks.count; (rank)++)

static void measure_groups(struct call_tally *tally)
{
    struct evidence *evidence = tally->evidence;
    for (size_t g = 0; g < evidence->groups.count; g++)
        tally->groups[g] =
            (struct group_tally){UINT32_MAX, .reached = UINT32_MAX, .first_failed = UINT32_MAX};
    FOR_EACH_RANK(rank, evidence)
    FOR_EACH_CALL(call, rank)
    {
        struct group_tally *group = group_of(tally, call);
        if (!group) continue;
        group->first = MIN(group->first, call->sequence);
        group->last = MAX(group->last, call->sequence);
        group->calls++;
        if (call->state == CALL_COMPLETED &&
            operation_needs_all(evidence_operation_of(evidence, call)->kind))
            group->surely_done = MAX(group->surely_done, call->sequence);
    }
    for (size_t g = 0; g < evidence->groups.count; g++) {
        struct group_tally *group = &tally->groups[g];
        if (group->calls > 0 && group->last - group->first <= 2 * group->calls)
            group->times = NEW_ARRAY(struct call_times, (size_t)(group->last - group->first) + 1);
    }
}

static int compare_ns(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left;
    const int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static int64_t median_ns(int64_t *samples, size_t count)
{
    if (count < SAMPLES_LEAST) return 0;
    qsort(samples, count, sizeof *samples, compare_ns);
    return samples[count / 2];
}

/* How far the rank's clock is ahead of the earlier ranks'. A straggler enters late too, but it ends
 * with the others, and is never late by more than the time from one collective to the next. */
static int64_t estimate_skew_ns(const struct call_tally *tally, const struct recorded_rank *rank)
{
    int64_t entries[SAMPLES_MAX], ends[SAMPLES_MAX], gaps[SAMPLES_MAX];
    size_t count = 0;
    size_t end_count = 0;
    for (size_t i = rank->calls.count; i-- > 1 && count < SAMPLES_MAX;) {
        const struct recorded_call *call = &rank->calls.items[i];
        const struct call_times *times = times_of(tally, call);
        if (!times || times->first_ns == 0 || call->state == CALL_UNFINISHED) continue;
        gaps[count] = call->entered_ns - call[-1].entered_ns;
        entries[count++] = call->entered_ns - times->entered_ns;
        if (call->ended_ns > 0 && times->ended_ns > 0)
            ends[end_count++] = call->ended_ns - times->ended_ns;
    }
    const int64_t entry_ns = median_ns(entries, count);
    const int64_t end_ns = median_ns(ends, end_count);
    if (llabs(entry_ns) > median_ns(gaps, count) && llabs(entry_ns) > SECOND / 10) return entry_ns;
    return entry_ns > 0 ? MAX(0, MIN(entry_ns, end_ns)) : MIN(0, MAX(entry_ns, end_ns));
}

/* Returns the earliest time of all. */
static int64_t align_clocks(struct call_tally *tally)
{
    int64_t origin_ns = NEVER;
    FOR_EACH_RANK(rank, tally->evidence)
    {
        const int64_t skew_ns = estimate_skew_ns(tally, rank);
        FOR_EACH_CALL(call, rank)
        {
            if (call->entered_ns == 0) continue;
            call->entered_ns = MAX(1, MIN(TIME_MAX, call->entered_ns - skew_ns));
            if (call->ended_ns > 0)
                call->ended_ns = MAX(1, MIN(TIME_MAX, call->ended_ns - skew_ns));
            origin_ns = MIN(origin_ns, call->entered_ns);
            struct call_times *times = times_of(tally, call);
            if (!times) continue;
            if (times->first_ns == 0)
                *times = (struct call_times){call->entered_ns, call->ended_ns, call->entered_ns};
            times->first_ns = MIN(times->first_ns, call->entered_ns);
            times->last_ns = MAX(times->last_ns, call->entered_ns);
        }
    }
    return origin_ns == NEVER ? 0 : origin_ns;
}

/* It entered after the first to come must have given up. */
static bool is_too_late(const struct call_tally *tally, const struct recorded_call *call)
{
    const struct call_times *times = times_of(tally, call);
    const int64_t timeout_ns = evidence_operation_of(tally->evidence, call)->timeout_ns;
    return times && call->state != CALL_COMPLETED && timeout_ns > 0 && times->first_ns > 0 &&
           call->entered_ns - times->first_ns > timeout_ns;
}

/* A status counts sends and recvs too, so one that is past every recorded call is of no use. */
static void weed_progress(const struct call_tally *tally, struct recorded_rank *rank)
{
    size_t kept = 0;
    for (size_t i = 0; i < rank->progress.count; i++) {
        const struct recorded_progress progress = rank->progress.items[i];
        const bool is_usable = !tally->evidence->groups.items[progress.group].has_pairs &&
                               progress.completed <= tally->groups[progress.group].last;
        if (is_usable || !rank->dump) rank->progress.items[kept++] = progress;
    }
    rank->progress.count = kept;
}

static void tally_rank(struct call_tally *tally, struct recorded_rank *rank, struct id_map *reached)
{
    const uint64_t number = (uint64_t)(rank - tally->evidence->ranks.items);
    weed_progress(tally, rank);
    for (size_t i = 0; i < rank->progress.count; i++)
        *id_map_at(reached, (uint64_t)rank->progress.items[i].group << 32 | number) =
            rank->progress.items[i].completed;
    for (size_t i = rank->calls.count; i-- > 0;) {
        struct recorded_call *call = &rank->calls.items[i];
        struct group_tally *group = group_of(tally, call);
        if (!group) continue;
        int64_t *last = id_map_at(reached, (uint64_t)(group - tally->groups) << 32 | number);
        *last = MAX(*last, call->sequence);
        /* A group's collectives run in order, so one that a later one has overtaken is over. */
        const struct recorded_call *next = i + 1 < rank->calls.count ? call + 1 : NULL;
        if (next && group_of(tally, next) == group && next->state == CALL_COMPLETED)
            call->state = CALL_COMPLETED;
        if (call->state == CALL_UNFINISHED ||
            (is_too_late(tally, call) && i + SAMPLES_MAX >= rank->calls.count))
            group->first_failed = MIN(group->first_failed, call->sequence);
    }
}

static void tally_groups(struct call_tally *tally)
{
    struct evidence *evidence = tally->evidence;
    struct id_map reached = {0};
    FOR_EACH_RANK(rank, evidence) tally_rank(tally, rank, &reached);
    for (size_t g = 0; g < evidence->groups.count; g++) {
        struct group_tally *group = &tally->groups[g];
        for (size_t i = 0; i < evidence->groups.items[g].members.count; i++) {
            const uint32_t number = evidence->groups.items[g].members.items[i];
            const struct recorded_rank *rank = &evidence->ranks.items[number];
            const uint32_t last = (uint32_t)id_map_get(&reached, (uint64_t)g << 32 | number);
            group->has_absentee |= !rank->dump && (!rank->is_damaged || evidence->has_trouble);
            if (rank->dump && (last > 0 || !rank->lacks_early_calls))
                group->reached = MIN(group->reached, last);
        }
        evidence->is_still_moving |= group->reached < group->surely_done;
        if (group->reached < group->last)
            group->first_failed = MIN(group->first_failed, group->reached + 1);
    }
    id_map_free(&reached);
}

/* Gloo's recorder shows a call that failed like one that completed. So a rank's last call is taken
 * to have failed if nobody got further and a member left no dump, unless the logs show that all was
 * well. */
static void settle_retired(struct call_tally *tally)
{
    struct evidence *evidence = tally->evidence;
    const bool logs_are_clean = evidence->quiet_logs > 0 && !evidence->has_trouble;
    bool has_retired = false;
    bool has_unfinished = false;
    bool has_assumed = false;
    FOR_EACH_RANK(rank, evidence)
    FOR_EACH_CALL(call, rank)
    {
        if (call->state != CALL_RETIRED) continue;
        const struct group_tally *group = group_of(tally, call);
        const bool is_last = call == &rank->calls.items[rank->calls.count - 1];
        const bool has_failed = group && call->sequence >= group->first_failed;
        const bool may_have_failed = group && is_last && call->sequence == group->last &&
                                     group->has_absentee && !logs_are_clean;
        has_assumed |= may_have_failed && !has_failed && !evidence->has_trouble;
        call->state = has_failed || may_have_failed ? CALL_UNFINISHED : CALL_COMPLETED;
        has_retired = true;
        has_unfinished |= call->state == CALL_UNFINISHED;
    }
    if (has_retired && !has_unfinished && !evidence->has_trouble && evidence->quiet_logs == 0)
        evidence_warn(
            evidence,
            "this version of Gloo records no send or recv, and marks a failed call as done, so "
            "a hang in which all ranks made the same calls would show only in the logs");
    if (has_assumed)
        evidence_warn(evidence,
                      "Gloo's recorder marks a failed call as done, so that the job failed at all "
                      "rests on a missing dump; add the logs to be sure");
}

/* Gloo retires a call a moment after it has returned, so a dump that follows at once shows it open.
 * One that all have entered, and some have left, was about to end. */
static void settle_just_ended(struct call_tally *tally)
{
    struct evidence *evidence = tally->evidence;
    bool has_ended_somewhere = false;
    FOR_EACH_RANK(rank, evidence)
    FOR_EACH_CALL(call, rank)
    {
        const struct group_tally *group = group_of(tally, call);
        has_ended_somewhere |=
            call->state == CALL_RETIRED && group && call->sequence >= group->first_failed;
        if (call->state != CALL_UNFINISHED && (!group || call->sequence < group->first_failed))
            continue;
        if (!call->is_gloo || !group || group->has_absentee || call->sequence > group->reached ||
            is_too_late(tally, call))
            return;
    }
    if (!has_ended_somewhere || evidence->has_trouble) return;
    FOR_EACH_RANK(rank, evidence)
    FOR_EACH_CALL(call, rank) call->state = CALL_COMPLETED;
    evidence_warn(evidence,
                  "the last call had ended on some ranks and not yet on others, as when a job "
                  "dumps right after it; if it failed instead, only the logs would show that");
}

/* What it did once the others had given up is no part of the hang. */
static void cut_late_calls(const struct call_tally *tally, struct recorded_rank *rank)
{
    FOR_EACH_CALL(call, rank)
    {
        if (!is_too_late(tally, call)) continue;
        rank->late_ns = call->entered_ns;
        rank->calls.count = (size_t)(call - rank->calls.items);
    }
}

static void settle_times(const struct call_tally *tally, struct recorded_rank *rank,
                         int64_t origin_ns)
{
    int64_t now_ns = 0;
    if (rank->late_ns > 0) rank->late_ns -= origin_ns;
    FOR_EACH_CALL(call, rank)
    {
        const struct call_times *times = times_of(tally, call);
        /* A host may notice the end much later. It came no sooner than the last rank. */
        const int64_t ended_ns = times ? times->last_ns : call->ended_ns;
        now_ns = call->entered_ns = MAX(now_ns, call->entered_ns - origin_ns);
        call->ended_ns = MAX(now_ns, ended_ns - origin_ns);
        if (call > rank->calls.items) call[-1].ended_ns = MIN(call[-1].ended_ns, now_ns);
    }
    if (rank->calls.count > 0 && rank->calls.items[rank->calls.count - 1].state == CALL_COMPLETED)
        now_ns = rank->calls.items[rank->calls.count - 1].ended_ns;
    tally->evidence->end_ns = MAX(tally->evidence->end_ns, now_ns);
}

void settle_calls(struct evidence *evidence)
{
    struct call_tally tally = {evidence, NEW_ARRAY(struct group_tally, evidence->groups.count)};
    measure_groups(&tally);
    const int64_t origin_ns = align_clocks(&tally);
    tally_groups(&tally);
    settle_just_ended(&tally);
    settle_retired(&tally);
    FOR_EACH_RANK(rank, evidence)
    {
        cut_late_calls(&tally, rank);
        settle_times(&tally, rank, origin_ns);
    }
    for (size_t g = 0; g < evidence->groups.count; g++) free(tally.groups[g].times);
    free(tally.groups);
}
