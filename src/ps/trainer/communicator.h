/* communicator.h: a bounded queue per variable between a trainer's threads and the servers. Each
 * queue has a sender that merges what it finds and pushes it. */
#pragma once

#include "src/ps/trainer/exchange.h"

struct communicator_owner {
    /* The gradient of the oldest `put` that has not been confirmed is now in the queues. */
    void (*accepted)(struct communicator_owner *owner);
    /* Optional. `count` gradients have reached the servers. Return false to make the first
     * variable's sender wait for communicator_resume. */
    bool (*sent)(struct communicator_owner *owner, uint32_t count);
    /* Everything has been sent since communicator_flush. May destroy the communicator. */
    void (*flushed)(struct communicator_owner *owner);
};

struct communicator *communicator_create(struct trainer *trainer, struct communicator_owner *owner);
void communicator_destroy(struct communicator *communicator);

/* Takes its own reference. `accepted` follows when every queue has room, perhaps at once. */
void communicator_put(struct communicator *communicator, const struct gradient *gradient);
/* Sends without waiting for more to merge, until nothing is left. */
void communicator_flush(struct communicator *communicator);
void communicator_resume(struct communicator *communicator);
void communicator_wake(struct communicator *communicator);
