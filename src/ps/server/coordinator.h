/* coordinator.h: server:0's side of the barrier interface. It shows requests to the barrier, keeps
 * its own list of who has arrived, and does not trust what the barrier asks of it. */
#pragma once

#include "src/ps/server/server.h"

/* The send barrier has opened: apply the next step. Takes over the payload of trainer numbers. */
typedef void step_decided(struct server *server, struct payload *contributors);

/* `on_fetched`, which may be NULL, is called as a fetch barrier opens. */
struct coordinator *coordinator_create(struct server *server, step_decided *on_decided,
                                       server_step *on_fetched);
void coordinator_destroy(struct coordinator *coordinator);

void coordinator_arrive(struct coordinator *coordinator, uint32_t trainer,
                        const struct message *request);
void coordinator_membership_changed(struct coordinator *coordinator, uint32_t trainer);
/* Every standby in sync has the last decision. */
void coordinator_committed(struct coordinator *coordinator);
void coordinator_updated(struct coordinator *coordinator);
void coordinator_wake(struct coordinator *coordinator);
/* Observes every barrier request that has no answer yet. */
void coordinator_dump_state(struct coordinator *coordinator);
