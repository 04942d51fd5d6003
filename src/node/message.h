/* message.h: what nodes say to each other. Everything but a heartbeat is a request with a reply. */
#pragma once

#include "src/node/payload.h"

enum message_kind {
    MESSAGE_JOIN, /* Reply: `version` to pull at least; `step`, the last one done. */
    MESSAGE_PUSH, /* `count` gradients up to serial `argument`, computed on `version`. */
    MESSAGE_SEND_BARRIER,
    MESSAGE_PULL, /* Needs `version`; `argument` is an enum pull_scope. */
    MESSAGE_FETCH_BARRIER,
    MESSAGE_COMPLETE,
    MESSAGE_HETER,   /* `argument` is an enum heter_call; `count`, the micro-batch. */
    MESSAGE_COMMAND, /* `argument` is an enum command_id; `count`, the table. */
    MESSAGE_HEARTBEAT,
    MESSAGE_KINDS,
};

enum pull_scope { PULL_EVERYTHING, PULL_ROWS_ONLY };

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
};

#define ALL_TABLES UINT32_MAX

enum status {
    STATUS_OK,
    STATUS_LATE,    /* A barrier's PSIM_LATE; for a pull, that it had to wait. */
    STATUS_INVALID, /* A barrier's PSIM_INVALID. */
    STATUS_STILL_WAITING,
    STATUS_REJOIN,    /* Evicted, or from before a rollback. */
    STATUS_FAILED,    /* The receiver cannot do that. */
    STATUS_TIMED_OUT, /* Never sent: how a call that ran out of attempts ends. */
};

struct message {
    uint32_t from;
    uint32_t to;
    uint32_t incarnation; /* The requester's, in the reply too. */
    uint32_t sequence;    /* Counts the requester's calls. The same in a repeat and in the reply. */
    uint32_t generation;  /* How many rollbacks the sender knows of. */
    uint32_t step;
    uint32_t version; /* Of the parameters: the number of updates behind them. */
    uint32_t argument;
    uint32_t count;
    uint8_t kind;     /* enum message_kind */
    uint8_t variable; /* Of a push: one of the model's, or ALL_VARIABLES. */
    uint8_t status;   /* enum status */
    bool is_reply : 1;
    bool is_repeat : 1; /* A resend, or a "still waiting". */
    uint64_t wire_bytes;
    struct payload *payload;
};

/* Numbers requests and replies together, for masks and names. */
static inline unsigned message_type(const struct message *message)
{
    return 2U * message->kind + message->is_reply;
}

static inline enum message_kind message_type_kind(unsigned type)
{
    return (enum message_kind)(type / 2);
}

static inline bool message_type_is_reply(unsigned type)
{
    return type % 2 == 1;
}

enum { MESSAGE_TYPES = 2 * MESSAGE_KINDS };

/* "push", "push.reply" and so on. */
const char *message_type_name(unsigned type);

static inline struct message message_reply(const struct message *request, enum status status)
{
    return (struct message){.from = request->to,
                            .to = request->from,
                            .incarnation = request->incarnation,
                            .sequence = request->sequence,
                            .generation = request->generation,
                            .step = request->step,
                            .argument = request->argument,
                            .count = request->count,
                            .kind = request->kind,
                            .variable = request->variable,
                            .status = (uint8_t)status,
                            .is_reply = true,
                            .is_repeat = status == STATUS_STILL_WAITING};
}

static inline bool message_same_call(const struct message *a, const struct message *b)
{
    return a->from == b->from && a->incarnation == b->incarnation && a->sequence == b->sequence;
}
