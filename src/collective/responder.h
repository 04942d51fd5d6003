/* responder.h: the half of a rank that answers others: it leads its groups' collectives, holds the
 * sends that await a recv, and keeps the store. It goes on after the rank's own program has ended.
 */
#pragma once

#include "src/collective/collective_protocol.h"
#include "src/node/host.h"

enum peer_state { PEER_RUNNING, PEER_FINISHED, PEER_CRASHED };

struct member_list {
    uint64_t group;
    uint32_t size;
    uint32_t *nodes; /* By place. The first leads. */
};

struct responder;

/* `peers` holds an enum peer_state per node, and is the caller's to keep up to date. */
struct responder *responder_create(struct host *host, uint32_t node, const uint8_t *peers,
                                   int64_t hop_ns, const uint32_t *racks,
                                   struct call_allocator *allocator);
void responder_destroy(struct responder *self);

/* Of a group that it leads. The nodes must outlive it. */
void responder_lead(struct responder *self, struct member_list members);

void responder_take(struct responder *self, const struct message *request);
/* Answers what can be answered by now, and asks for its next wake. */
void responder_advance(struct responder *self);

/* Pairs a recv with the earliest send that fits, from `*peer` or from NO_NODE, which it then sets.
 * Returns a reference to the data, or NULL. */
struct payload *responder_receive(struct responder *self, const struct call_header *recv,
                                  uint32_t *peer);

/* Names the sends from one node to another that are received in order. */
uint64_t send_stream(const struct call_header *header, uint32_t peer);
