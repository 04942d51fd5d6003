#include "sim/observe/collective/lateness.h"

#include "src/base/duration.h"

/* A straggler is late again and again, by more than a scheduler's whim, and it costs the job a fair
 * part of its time even without its worst occasion. */
enum { NOTICEABLE_NS = 2 * MILLISECOND, TIMES_LEAST = 3, OVER_TYPICAL = 4, SHARE_LEAST = 8 };

struct lateness lateness_make(uint32_t nodes)
{
    return (struct lateness){nodes, NEW_ARRAY(struct rank_lateness, nodes), .first_ns = NEVER};
}

void lateness_free(struct lateness *lateness)
{
    free(lateness->ranks);
}

void lateness_add(struct lateness *lateness, const struct attendance *full)
{
    const size_t count = full->entries.count;
    if (count < 2 || 2 * count <= full->group->group.size) return;
    const struct arrival_entry *typical = &full->entries.items[(count - 1) / 2];
    const struct arrival_entry *last = &full->entries.items[count - 1];
    if (typical->known->operation.kind >= OP_NEW_GROUP) return;
    lateness->collectives++;
    lateness->first_ns = MIN(lateness->first_ns, typical->time_ns);
    lateness->last_ns = MAX(lateness->last_ns, last->time_ns);
    for (const struct arrival_entry *entry = typical + 1; entry <= last; entry++) {
        struct rank_lateness *rank = &lateness->ranks[entry->node];
        const int64_t behind_ns = entry->time_ns - typical->time_ns;
        /* What it spent waiting for others is not its own doing. And if the typical rank was here
         * before this one came to its last collective, that delay has been counted. */
        const int64_t excused_ns = MAX(0, entry->waited_ns - typical->waited_ns);
        const int64_t counted_ns = typical->time_ns < rank->entered_ns ? rank->last_ns : 0;
        const int64_t late_ns = MAX(0, behind_ns - excused_ns - counted_ns);
        rank->last_ns = behind_ns;
        rank->entered_ns = entry->time_ns;
        rank->total_ns += late_ns;
        rank->worst_ns = MAX(rank->worst_ns, late_ns);
        rank->times += late_ns >= NOTICEABLE_NS;
    }
}

static int compare_times(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left;
    const int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static int64_t typical_total_ns(const struct lateness *lateness)
{
    int64_t *totals = NEW_UNSET(int64_t, lateness->nodes);
    for (uint32_t node = 0; node < lateness->nodes; node++)
        totals[node] = lateness->ranks[node].total_ns;
    qsort(totals, lateness->nodes, sizeof *totals, compare_times);
    const int64_t typical_ns = totals[(lateness->nodes - 1) / 2];
    free(totals);
    return typical_ns;
}

struct straggler lateness_find_straggler(const struct lateness *lateness)
{
    struct straggler straggler = {.node = NO_NODE};
    if (lateness->first_ns == NEVER) return straggler;
    straggler.span_ns = lateness->last_ns - lateness->first_ns;
    const int64_t typical_ns = typical_total_ns(lateness);
    for (uint32_t node = 0; node < lateness->nodes; node++) {
        const struct rank_lateness *rank = &lateness->ranks[node];
        const int64_t steady_ns = rank->total_ns - rank->worst_ns;
        if (rank->times < MAX(2, MIN(TIMES_LEAST, lateness->collectives)) ||
            steady_ns / OVER_TYPICAL < typical_ns ||
            steady_ns - typical_ns < (straggler.span_ns - rank->worst_ns) / SHARE_LEAST)
            continue;
        node_set_append(&straggler.alike, node);
        if (rank->total_ns - typical_ns <= straggler.late_ns) continue;
        straggler.node = node;
        straggler.late_ns = rank->total_ns - typical_ns;
        straggler.times = rank->times;
    }
    return straggler;
}
