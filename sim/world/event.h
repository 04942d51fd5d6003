/* event.h: what is due to happen, in one total order that no rank count or clock can change. */
#pragma once

#include "src/base/memory.h"
#include "src/node/host.h"

/* At equal times, lower classes go first: so a message that comes exactly at a deadline is late. */
enum event_class { CLASS_FAULT, CLASS_WAKE, CLASS_WORK, CLASS_MESSAGE, CLASS_COUNT };

enum event_type {
    EVENT_START, /* Or restart. */
    EVENT_FAULT_BEGIN,
    EVENT_FAULT_END,
    EVENT_RESUME,
    EVENT_WAKE,
    EVENT_WORK,
    /* A message passes through as many of these as apply to it. */
    EVENT_UPLINK,     /* It must still queue for the uplink of the sender's rack, */
    EVENT_DOWNLINK,   /* and for that of the receiver's. */
    EVENT_FIRST_BYTE, /* It must still queue for the receiver's link. */
    EVENT_ARRIVAL,    /* It must still pass the receiver's faults. */
    EVENT_DELIVERY,
};

/* What an event says of the job's health. A node that joins over and over, or a fault that keeps
 * coming back to an idle node, must not hide a hang. A message passes its vitality on to the events
 * that it leads to, until a node gets to a new step. */
enum vitality {
    VITALITY_NONE = 0,
    VITALITY_PENDING = 1, /* While it is pending, the job has not hung. */
    VITALITY_PROGRESS =
        2,             /* The same, and at a node that is well, the stall limit counts afresh. */
    VITALITY_LONG = 3, /* It takes so long that it is progress wherever it happens. */
};

struct event_key {
    int64_t time_ns;
    uint64_t order; /* Class, then the node that made the event, then that node's own count. */
};

struct event {
    struct event_key key;
    struct event *next;
    uint32_t node;
    uint8_t type;       /* enum event_type */
    uint8_t vitality;   /* enum vitality */
    bool is_background; /* A resend or a heartbeat, which goes on whether or not the job does. */
    bool is_delayed;    /* A message that others may overtake. */
    union {
        struct message message; /* Owns a reference to its payload. */
        struct {
            struct task *task;
            int64_t frozen_ns; /* How long the node had been paused when this was last timed. */
            uint32_t token;
            uint32_t incarnation;
        } work;
        uint32_t fault; /* Its place among the node's faults. */
    };
};

enum { EVENT_COUNTER_BITS = 38 };

/* The events of the uplinks are this node's, so that one rank has them all. Its faults leave them
 * alone. */
enum { SWITCH_NODE = 0 };

static inline uint64_t event_order(enum event_class class, uint32_t source, uint64_t counter)
{
    return (uint64_t) class << 62 | (uint64_t)source << EVENT_COUNTER_BITS | counter;
}

/* By time, then by order, without a branch. */
static inline bool key_before(struct event_key a, struct event_key b)
{
    return (uint64_t)a.time_ns < (uint64_t)b.time_ns + (a.order < b.order);
}

static inline bool event_keeps_alive(const struct event *event)
{
    return event->vitality != VITALITY_NONE && !event->is_background;
}

static inline bool event_is_between_racks(const struct event *event)
{
    return event->type == EVENT_UPLINK || event->type == EVENT_DOWNLINK;
}

static inline bool event_is_message(const struct event *event)
{
    return event_is_between_racks(event) || event->type == EVENT_FIRST_BYTE ||
           event->type == EVENT_ARRIVAL || event->type == EVENT_DELIVERY;
}
