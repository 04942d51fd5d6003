/* finding.h: what one node is doing, and why, as far as the observations tell. */
#pragma once

#include "sim/observe/message_faults.h"

enum node_state {
    STATE_COMPUTING,
    STATE_WAITING,
    STATE_CRASHED,
    STATE_PAUSED,
    STATE_CUT_OFF,
    STATE_NOT_STARTED,
    STATE_FINISHED,
    STATE_STUCK,   /* Blocked or spinning, in no call to another node. */
    STATE_UNKNOWN, /* There is no evidence of it. */
    NODE_STATES,
};

/* How a finding that no wait leads to bears on the failure. */
enum bearing {
    BEARING_AWAITED,
    BEARING_FATAL,      /* By a forecast, the job would have completed without its fault, */
    BEARING_PROLONGED,  /* or even have been over before the root could end it. */
    BEARING_EARLIER,    /* Its fault used up most of the wait. */
    BEARING_MISCOUNTED, /* Its fault had the barrier count a request twice. */
    BEARINGS,
};

/* One node's part in a chain of waits. */
struct finding {
    uint32_t node;
    enum node_state state;
    int64_t since_ns;
    int64_t until_ns; /* When it would have gone on by itself, or NEVER. */
    uint32_t step;
    /* It waits for one node, for all who are absent from a meeting, or for neither. */
    uint32_t waits_for; /* Or NO_NODE. */
    uint32_t meeting;   /* Such as a barrier, by a number of the protocol's own; 0 for none. */
    bool is_root; /* `waits_for` is well and has merely not answered yet, which explains nothing. */
    uint16_t fault;
    bool has_given_up;
    bool has_request;
    uint8_t request;                    /* A kind of message. */
    uint8_t work;                       /* enum duration_kind */
    struct message_fault message_fault; /* If a lost or late message is the reason. */
    bool is_in_transit; /* Nothing has hit its request or the reply, which only takes its time. */
    uint32_t busy_link; /* The link at which that waits, or NO_NODE. */
    int64_t link_free_ns;
    int64_t behind_ns;  /* Or else: how far that link has put it behind the others in a step. */
    int64_t started_ns; /* If it is late for its planned start; otherwise 0. */
    /* A crash that it has come back from, and is still making up for. */
    uint16_t restarted_by;
    int64_t crashed_ns;
    /* With neither: a fault that has held it up in this step, and is over. */
    uint16_t held_up_by;
    int64_t held_up_ns;
    bool is_lasting; /* Its fault never ends. */
    enum bearing bearing;
};

/* The fault to blame, or 0. */
static inline uint16_t finding_fault(const struct finding *finding)
{
    if (finding->fault > 0) return finding->fault;
    return finding->restarted_by > 0 ? finding->restarted_by : finding->held_up_by;
}

/* Whether `a` is the likelier reason for a wait that leads to both. */
bool finding_is_deeper(const struct finding *a, const struct finding *b);
