#include "sim/observe/collective/attendances.h"

#include <string.h>
#include <xxhash.h>

enum { RELEASED_KEPT = 4096 };

static struct attendance *open_attendance(struct attendances *attendances,
                                          const struct call_ledger *ledger,
                                          const struct known_group *group)
{
    if (attendances->free_slots.count == 0) {
        VECTOR_PUSH(attendances->free_slots, (uint32_t)attendances->slots.count);
        VECTOR_PUSH(attendances->slots, (struct attendance){0});
    }
    struct attendance *attendance =
        &attendances->slots.items[attendances->free_slots.items[--attendances->free_slots.count]];
    attendance->group = group;
    attendance->expected = 0;
    for (uint32_t i = 0; i < group->group.size; i++)
        attendance->expected += !ledger->ranks[group->group.members[i]].is_unrecorded;
    return attendance;
}

struct attendance *attendances_add(struct attendances *attendances,
                                   const struct call_ledger *ledger,
                                   const struct observation *observation)
{
    const struct known_operation *known = call_ledger_operation(ledger, observation->operation);
    const bool is_replica = observation->kind == OBS_REPLICA;
    if (!is_replica && !operation_is_collective(known->operation.kind)) return NULL;
    const uint32_t sequence = is_replica ? observation->step : observation->sequence;
    const char *parameter = known->operation.detail;
    uint64_t key = (uint64_t)known->group->number << 32 | sequence;
    if (is_replica)
        key = XXH3_64bits_withSeed(parameter, strlen(parameter), key) + known->operation.tag;

    int64_t *number = id_map_at(&attendances->slot_numbers, key);
    if (*number == 0)
        *number = open_attendance(attendances, ledger, known->group) - attendances->slots.items + 1;
    struct attendance *attendance = &attendances->slots.items[*number - 1];
    attendance->key = key;
    attendance->sequence = sequence;
    struct arrival_entry entry = {known, observation->time_ns, .node = observation->node};
    if (is_replica)
        entry.hash = observation->hash;
    else
        entry.waited_ns = call_ledger_waited_ns(ledger, entry.node, entry.time_ns) -
                          group_progress(known->group, entry.node)->waited_ns;
    VECTOR_PUSH(attendance->entries, entry);
    /* An unrecorded rank is not waited for, but what a log says of it still counts. */
    attendance->expected += ledger->ranks[entry.node].is_unrecorded;
    const bool may_hear_more =
        ledger->ranks[entry.node].is_unrecorded && attendance->expected < known->group->group.size;
    return attendance->entries.count >= attendance->expected && !may_hear_more ? attendance : NULL;
}

void attendances_release(struct attendances *attendances, struct attendance *attendance)
{
    *id_map_at(&attendances->slot_numbers, attendance->key) = 0;
    attendance->entries.count = 0;
    VECTOR_PUSH(attendances->free_slots, (uint32_t)(attendance - attendances->slots.items));
    if (++attendances->released < RELEASED_KEPT + attendances->slots.count) return;

    /* The map cannot forget a key, so it is made anew now and then. */
    id_map_free(&attendances->slot_numbers);
    attendances->slot_numbers = (struct id_map){0};
    attendances->released = 0;
    for (size_t i = 0; i < attendances->slots.count; i++)
        if (attendances->slots.items[i].entries.count > 0)
            *id_map_at(&attendances->slot_numbers, attendances->slots.items[i].key) =
                (int64_t)i + 1;
}

void attendances_free(struct attendances *attendances)
{
    for (size_t i = 0; i < attendances->slots.count; i++)
        free(attendances->slots.items[i].entries.items);
    free(attendances->slots.items);
    free(attendances->free_slots.items);
    id_map_free(&attendances->slot_numbers);
}

static bool entries_agree(const struct arrival_entry *a, const struct arrival_entry *b)
{
    return a->hash == b->hash && operations_agree(&a->known->operation, &b->known->operation);
}

bool attendance_disagreed_by(const struct attendance *attendance, int64_t time_ns)
{
    const struct arrival_entry *first = NULL;
    for (size_t i = 0; i < attendance->entries.count; i++) {
        const struct arrival_entry *entry = &attendance->entries.items[i];
        if (entry->time_ns > time_ns || entry->known->operation.kind == OP_UNKNOWN) continue;
        if (!first) first = entry;
        if (!entries_agree(first, entry)) return true;
    }
    return false;
}

struct node_set attendance_dissenters(const struct attendance *attendance)
{
    const struct arrival_entry *entries = attendance->entries.items;
    const struct arrival_entry *leader = NULL;
    size_t lead = 0;
    size_t voters = 0;
    /* Boyer and Moore's vote: if there is a majority, this leaves one of it. */
    for (size_t i = 0; i < attendance->entries.count; i++) {
        if (entries[i].known->operation.kind == OP_UNKNOWN) continue;
        voters++;
        if (lead == 0) leader = &entries[i];
        lead = entries_agree(leader, &entries[i]) ? lead + 1 : lead - 1;
    }
    struct node_list dissenters = {0};
    for (size_t i = 0; leader && i < attendance->entries.count; i++)
        if (!entries_agree(leader, &entries[i])) VECTOR_PUSH(dissenters, entries[i].node);
    const bool has_majority = 2 * dissenters.count < voters;
    for (size_t i = 0; !has_majority && i < attendance->entries.count; i++)
        if (entries[i].known->operation.kind != OP_UNKNOWN)
            VECTOR_PUSH(dissenters, entries[i].node);
    return node_set_from_list(&dissenters);
}
