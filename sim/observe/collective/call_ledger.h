/* call_ledger.h: the groups and operations of a collective job, and how far each rank has got. */
#pragma once

#include "sim/observe/activity.h"
#include "src/collective/operation.h"

struct member_progress {
    uint32_t entered;  /* The last collective. */
    int64_t waited_ns; /* The rank's waiting in all groups, when it last completed one here. */
};

struct known_group {
    struct payload *definition;
    struct group group;
    uint32_t number;
    struct member_progress *progress; /* By place among the members. */
};

struct known_operation {
    struct payload *definition;
    struct operation operation;
    const struct known_group *group; /* NULL for OP_NONE. */
};

struct rank_call {
    const struct known_operation *known; /* NULL for none. */
    int64_t entered_ns;
    uint32_t sequence;
    uint32_t peer;
    uint32_t ordinal; /* Of a send or recv, among those of the same two ends and tag. */
    bool is_awaited;
    bool has_failed;
};

struct rank_account {
    VECTOR(struct rank_call) open; /* Oldest first. */
    struct rank_call last_completed;
    uint32_t awaited_count;
    int64_t waiting_since_ns, waited_ns;
    bool is_unrecorded;
    bool takes_any_sender;
    /* From its last OBS_STANDING, until it next enters a call. */
    enum rank_standing standing;
    const struct known_operation *place;
    int64_t standing_ns;
    uint16_t standing_fault;
    /* The last message, to it or from it, that a fault held back. */
    struct message_fault hit;
    bool is_hit_its_own; /* The fault names this rank, not the other end. */
};

struct call_ledger {
    const struct activities *activities;
    uint32_t nodes;
    int64_t now_ns;
    struct rank_account *ranks;
    uint32_t waiting_count; /* Ranks with an awaited call. */
    struct id_map group_numbers, operation_numbers, pair_counts;
    VECTOR(struct known_group *) groups;
    VECTOR(struct known_operation *) operations;
};

#define CALL_LEDGER_KINDS                                                                          \
    (OBS_BIT(OBS_DEFINED) | OBS_BIT(OBS_ENTERED) | OBS_BIT(OBS_AWAITING) |                         \
     OBS_BIT(OBS_COMPLETED) | OBS_BIT(OBS_FAILED) | OBS_BIT(OBS_STANDING) | OBS_BIT(OBS_DROPPED) | \
     OBS_BIT(OBS_DELAYED))

struct call_ledger call_ledger_make(const struct activities *activities);
void call_ledger_free(struct call_ledger *ledger);
void call_ledger_observe(struct call_ledger *ledger, const struct observation *observation);

const struct known_operation *call_ledger_operation(const struct call_ledger *ledger, uint64_t id);
/* NULL if the node is no member. */
struct member_progress *group_progress(const struct known_group *group, uint32_t node);
/* How many sends, or recvs, `node` has entered that could pair with its peer's `call`. */
uint32_t call_ledger_count_partners(const struct call_ledger *ledger, uint32_t caller,
                                    const struct rank_call *call);
/* All of the rank's waiting so far. */
int64_t call_ledger_waited_ns(const struct call_ledger *ledger, uint32_t node, int64_t now_ns);

/* Whether two ranks may meet with these. A send and a recv may. */
bool operations_agree(const struct operation *a, const struct operation *b);

static inline enum operation_kind call_kind(const struct rank_call *call)
{
    return call->known->operation.kind;
}
