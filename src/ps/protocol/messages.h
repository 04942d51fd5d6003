/* messages.h: what servers, trainers and heters say to each other. Everything but a heartbeat, a
 * view and routes is a request with a reply. */
#pragma once

#include "src/node/message.h"

/* With the fields of struct message that each uses. */
enum message_kind {
    MESSAGE_JOIN, /* Reply: `version` to pull at least; `step`, the last one done. */
    MESSAGE_PUSH, /* So many `gradients` up to `serial`, computed on `version`. */
    MESSAGE_SEND_BARRIER,
    MESSAGE_PULL, /* Of `scope`, at `version` or later. */
    MESSAGE_FETCH_BARRIER,
    MESSAGE_COMPLETE,
    MESSAGE_HETER,   /* `operation` is an enum heter_call, on `micro_batch`. */
    MESSAGE_COMMAND, /* `operation` is an enum command_id, on `table`. */
    MESSAGE_HEARTBEAT,
    MESSAGE_CHUNK,     /* To the neighbour in a ring, in `hop` of `step`: a sum of `gradients`. */
    MESSAGE_REPLICATE, /* From a primary to a standby; see src/ps/server/replica.h. */
    MESSAGE_VIEW,      /* From the manager to the copies of a shard. */
    MESSAGE_ROUTES,    /* Those of `version`; or, to the manager, a question for newer ones. */
    MESSAGE_ALL_HOPS,  /* A step of a ring in closed form; see src/collective/ring_closed_form.c. */
    MESSAGE_KINDS,
};

extern const struct protocol PS_PROTOCOL;

enum pull_scope {
    PULL_EVERYTHING,
    PULL_ROWS_ONLY,
    PULL_CHANGED, /* The dense values, and every row that changed at `version` or later. */
};

enum heter_call { HETER_FORWARD_BACKWARD };

/* Those that Paddle has keep its numbers. */
enum command_id {
    COMMAND_SAVE = 6, /* As checkpoint `step`. */
    COMMAND_LOAD = 8, /* Checkpoint `step`. */
    COMMAND_STOP = 12,
    COMMAND_START_PROFILER = 27,
    COMMAND_STOP_PROFILER = 28,
    COMMAND_APPLY = 100,      /* `step`, from the trainers in the payload's ids. */
    COMMAND_APPLY_AND_SAVE,   /* The same, and then as COMMAND_SAVE. */
    COMMAND_CANCEL,           /* `step` has gone ahead without you. */
    COMMAND_LIST_CHECKPOINTS, /* Reply: their numbers, in `step` and `version`. */
    COMMAND_REJOIN,
    COMMAND_RECALL, /* The elastic ring of epoch `version` is over. */
};

#define ALL_TABLES UINT32_MAX

static inline bool message_is_barrier(unsigned kind)
{
    return kind == MESSAGE_SEND_BARRIER || kind == MESSAGE_FETCH_BARRIER;
}
