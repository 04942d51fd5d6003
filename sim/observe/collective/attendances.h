/* attendances.h: what each member brought to one collective, or showed of one replica, kept until
 * all have come. */
#pragma once

#include "sim/observe/collective/call_ledger.h"

struct arrival_entry {
    const struct known_operation *known;
    int64_t time_ns;
    int64_t waited_ns; /* In other groups, since its last collective in this one. */
    uint32_t node;
    uint32_t hash; /* Of a replica. */
};

struct attendance {
    const struct known_group *group;
    uint64_t key;
    uint32_t sequence;                    /* For a replica, the step. */
    uint32_t expected;                    /* The members whose calls are recorded. */
    VECTOR(struct arrival_entry) entries; /* In order of time. Empty in a free slot. */
};

/* All zeros is empty. */
struct attendances {
    VECTOR(struct attendance) slots;
    VECTOR(uint32_t) free_slots;
    struct id_map slot_numbers; /* From 1, by key. */
    size_t released;            /* Keys in the map that have no slot now. */
};

/* Of an OBS_ENTERED or OBS_REPLICA. Returns its attendance if that is now full, for the caller to
 * judge and release. */
struct attendance *attendances_add(struct attendances *attendances,
                                   const struct call_ledger *ledger,
                                   const struct observation *observation);
void attendances_release(struct attendances *attendances, struct attendance *attendance);
void attendances_free(struct attendances *attendances);

/* Those who differ from the majority; all, if they differ and there is none. */
struct node_set attendance_dissenters(const struct attendance *attendance);
/* Whether those who had come by then disagreed. */
bool attendance_disagreed_by(const struct attendance *attendance, int64_t time_ns);
