/* diagnosis.h: follows the waits from a node to the reason it has not come. */
#pragma once

#include "sim/observe/activity.h"
#include "sim/observe/barrier_audit.h"
#include "sim/observe/version_audit.h"

enum node_state {
    STATE_COMPUTING,
    STATE_WAITING,
    STATE_CRASHED,
    STATE_PAUSED,
    STATE_CUT_OFF,
    STATE_NOT_STARTED,
    STATE_FINISHED,
};

/* One node's part in a chain of waits. */
struct finding {
    uint32_t node;
    enum node_state state;
    int64_t since_ns;
    int64_t until_ns; /* When it would have gone on by itself, or NEVER. */
    uint32_t step;
    uint32_t waits_for; /* Or NO_NODE. */
    uint16_t fault;
    bool has_given_up;
    bool has_request;
    uint8_t request;        /* enum message_kind */
    uint8_t work;           /* enum duration_kind */
    struct mishap mishap;   /* If a lost or late message is the reason. */
    bool mishap_is_inbound; /* It was its peer's request, and not its own. */
    /* A crash that it has come back from, and is still making up for. */
    uint16_t restarted_by;
    int64_t crashed_ns;
};

/* Missing nodes that have a reason in common. */
struct cause_group {
    struct node_set nodes;
    struct finding first; /* The first node's own. */
    struct finding root;
};

enum { CHAIN_MAX = 6, CAUSE_GROUPS_MAX = 4, OTHERS_MAX = 8 };

struct diagnosis {
    /* To the earliest fault's root. If longer than CHAIN_MAX, `skipped` links precede the root. */
    struct finding chain[CHAIN_MAX];
    uint32_t length;
    uint32_t skipped;
    /* The first few missing nodes that the chain does not start from. */
    struct finding others[OTHERS_MAX];
    uint32_t other_count;
    /* The chain's group is the first. Nodes with yet other reasons are only counted. */
    struct cause_group groups[CAUSE_GROUPS_MAX];
    uint32_t group_count;
    uint32_t ungrouped;
};

/* What a diagnosis reads. */
struct evidence {
    const struct plan *plan;
    const struct activities *activities;
    const struct barrier_audit *barrier; /* NULL outside sync mode. */
    const struct version_audit *versions;
    int64_t now_ns;
    bool is_about_heartbeats;
};

/* Whom server:0 is keeping trainers waiting for, if anyone. */
void evidence_awaited(const struct evidence *evidence, struct node_set *awaited);
struct finding evidence_about(const struct evidence *evidence, uint32_t node);

struct diagnosis diagnose(const struct evidence *evidence, const struct node_set *missing);
void diagnosis_free(struct diagnosis *diagnosis);
