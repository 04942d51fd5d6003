/* message.h: what nodes say to each other. A workload's protocol gives the kinds their meaning. */
#pragma once

#include "src/node/payload.h"

enum { MESSAGE_KINDS_MAX = 32 };

/* What the world and the observers need to know of a kind of message. */
struct message_spec {
    const char *name;
    const char *reply_name; /* NULL if it is never answered. */
    bool carries_values;    /* Time spent waiting for its reply counts as transferring. */
    /* It overtakes transfers, or a long one would pass for a death; and it is no progress. */
    bool is_out_of_band;
    bool ends_job; /* It is still delivered once the job has completed. */
    /* Its receiver sends that kind too, and a fault's "before" or "after" means the node's own. */
    bool is_senders_moment;
    /* The reply stands for transfers among many, so it takes only its receiver's link. */
    bool is_reply_from_all;
};

struct protocol {
    const struct message_spec *messages; /* By kind. */
    unsigned kinds;
};

enum status {
    STATUS_OK,
    STATUS_LATE,    /* A barrier's PSIM_LATE; for a pull, that it had to wait. */
    STATUS_INVALID, /* A barrier's PSIM_INVALID. */
    STATUS_STILL_WAITING,
    STATUS_REJOIN,    /* Evicted, or from before a rollback. */
    STATUS_FAILED,    /* The receiver cannot do that. */
    STATUS_TIMED_OUT, /* Never sent: how a call that ran out of attempts ends. */
    STATUS_RESET, /* From the network: the connection broke, before or after the request came. */
};

static inline bool status_is_unanswered(enum status status)
{
    return status == STATUS_TIMED_OUT || status == STATUS_RESET;
}

struct message {
    uint32_t from;
    uint32_t to;
    uint32_t incarnation; /* The requester's, in the reply too. */
    uint32_t sequence;    /* Counts the requester's calls. The same in a repeat and in the reply. */
    uint32_t generation;  /* How many rollbacks the sender knows of. */
    uint32_t step;
    uint32_t version; /* Of the parameters: the number of updates behind them. */
    /* The kind says which of each it has. A reply repeats its request's. */
    union {
        uint32_t operation;
        uint32_t serial;
        uint32_t scope;
        uint32_t hop;
    };
    union {
        uint32_t gradients;
        uint32_t micro_batch;
        uint32_t table;
        uint32_t pretend_rows; /* That a pull asks for. */
        float far_share;       /* Of a reply from all: how much of it comes from other racks. */
    };
    uint8_t kind;     /* One of the protocol's. */
    uint8_t variable; /* Of a push: one of the model's, or ALL_VARIABLES. */
    uint8_t status;   /* enum status */
    bool is_reply : 1;
    bool is_repeat : 1; /* A resend, the answer to one, or a "still waiting". */
    bool is_direct : 1; /* A request for that very node, whoever serves in its place. */
    uint64_t wire_bytes;
    struct payload *payload;
};

/* Numbers requests and replies together, for masks and names. */
static inline unsigned message_type_of(unsigned kind, bool is_reply)
{
    return 2 * kind + is_reply;
}

static inline unsigned message_type(const struct message *message)
{
    return message_type_of(message->kind, message->is_reply);
}

static inline unsigned message_type_kind(unsigned type)
{
    return type / 2;
}

static inline bool message_type_is_reply(unsigned type)
{
    return type % 2 == 1;
}

/* "push", "push.reply" and so on. NULL for the reply to a kind that has none. */
const char *protocol_type_name(const struct protocol *protocol, unsigned type);

/* A bit for each type that is so named. */
uint64_t protocol_types_named(const struct protocol *protocol, const char *name);

static inline struct message message_reply(const struct message *request, enum status status)
{
    return (struct message){.from = request->to,
                            .to = request->from,
                            .incarnation = request->incarnation,
                            .sequence = request->sequence,
                            .generation = request->generation,
                            .step = request->step,
                            .operation = request->operation,
                            .table = request->table,
                            .kind = request->kind,
                            .variable = request->variable,
                            .status = (uint8_t)status,
                            .is_reply = true,
                            .is_repeat = request->is_repeat || status == STATUS_STILL_WAITING};
}

static inline bool message_same_call(const struct message *a, const struct message *b)
{
    return a->from == b->from && a->incarnation == b->incarnation && a->sequence == b->sequence;
}
