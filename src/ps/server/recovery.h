/* recovery.h: checkpoints, and rolling all shards back to one of them.
 *
 * When any server restarts, server:0 opens a new generation, asks the others which checkpoints
 * they hold, has all load the newest that all hold, and tells every trainer to join again. */
#pragma once

#include "src/ps/server/server.h"

/* On server:0: whether the update to `version` should be followed by a checkpoint. */
bool recovery_checkpoint_is_due(const struct server *server, uint32_t version);
/* Writes the shard as it is now. */
void recovery_save(struct server *server, uint32_t number);

/* Moves the checkpoints, which a shard's copies all have. */
void recovery_pack(struct server *server, struct packer *packer);
/* For a standby that has taken over: its predecessor may not have told all of the last rollback. */
void recovery_repeat_recall(struct server *server);

void recovery_after_restart(struct server *server);
/* Whether a request from another server is for recovery_receive. */
bool recovery_concerns(const struct message *request);
/* Whether it would have the server stop serving. */
bool recovery_would_begin(struct server *server, const struct message *request);
void recovery_receive(struct server *server, const struct message *request);
void recovery_free(struct server *server);
