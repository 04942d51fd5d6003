/* ps_waits.h: what one node is doing, and why, as far as the observations tell. */
#pragma once

#include "sim/observe/activity.h"
#include "sim/observe/ps/barrier_audit.h"
#include "sim/observe/ps/version_audit.h"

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
    uint8_t request;                    /* enum message_kind */
    uint8_t work;                       /* enum duration_kind */
    struct message_fault message_fault; /* If a lost or late message is the reason. */
    bool is_in_transit; /* Nothing has hit its request or the reply, which only takes its time. */
    uint32_t busy_link; /* The node at whose link that waits, or NO_NODE. */
    int64_t link_free_ns;
    /* A crash that it has come back from, and is still making up for. */
    uint16_t restarted_by;
    int64_t crashed_ns;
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
