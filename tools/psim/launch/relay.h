/* relay.h: carries the connections that this pod's children open to the job's other processes, and
 * does to them what the scenario's network and faults ask. It listens on loopback, and takes only
 * a connection that brings a ticket which it has just given out. */
#pragma once

#include "tools/psim/launch/paddle_calls.h"

enum { TICKET_LETTERS = 32 };

/* What the relay has seen of one node. */
struct relay_traffic {
    int64_t moved_ns;    /* When it last sent or was sent anything. */
    uint32_t unanswered; /* The node that it has sent to since it last heard from it, or NO_NODE. */
    uint32_t connections;
    int64_t link_free_ns[2]; /* By enum direction. */
    uint64_t latency_draws;
};

/* NULL, with errno set, if it cannot listen. */
struct relay *relay_create(struct injector *injector, struct paddle_calls *calls);
void relay_destroy(struct relay *relay);

uint16_t relay_port(const struct relay *relay);
const struct relay_traffic *relay_traffic(const struct relay *relay, uint32_t node);
/* The one node that it has connections with, or NO_NODE. */
uint32_t relay_only_peer(const struct relay *relay, uint32_t node);

/* Takes over a socket that is connected to the callee, and gives the ticket for the caller. */
void relay_expect(struct relay *relay, uint32_t caller, uint32_t callee, int socket,
                  char ticket[TICKET_LETTERS + 1]);

/* Passes on what is due, and returns when there is more. */
int64_t relay_advance(struct relay *relay, int64_t now_ns);
