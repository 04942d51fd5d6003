/* operation.h: what the ranks of a collective job do, in the same terms whether the job is
 * simulated, watched or read from dumps. Rank n is trainer:n.
 *
 * An OBS_DEFINED spells a group or an operation out, and other observations name it by its id. An
 * id is a hash of all that was spelled out, so any node may define it, as often as it likes. A
 * group comes before its operations, and an operation before its first use. */
#pragma once

#include "src/node/cluster.h"
#include "src/node/observation.h"

enum operation_kind {
    OP_ALL_REDUCE,
    OP_BROADCAST,
    OP_ALL_GATHER,
    OP_REDUCE_SCATTER,
    OP_ALL_TO_ALL,
    OP_REDUCE,
    OP_GATHER,
    OP_SCATTER,
    OP_BARRIER,
    OP_SEND,
    OP_RECV,
    OP_NEW_GROUP,  /* Of a group that serves only to count these; detail: the ranks asked for. */
    OP_UNKNOWN,    /* A collective that the evidence does not describe. It agrees with any. */
    OP_WAIT,       /* The evidence says only that it waited: for `peer`, or else for someone. */
    OP_STORE_WAIT, /* detail: the keys that are not there. */
    OP_REPLICA,    /* For OBS_REPLICA; detail: the parameter. */
    OP_NONE,       /* For OBS_STANDING: a place in the program; detail: what was raised. */
    OPERATION_KINDS,
};

/* Followed by NULL. */
extern const char *const OPERATION_NAMES[];

/* The members of a group count these together, from 1, and must agree on each. */
static inline bool operation_is_collective(enum operation_kind kind)
{
    return kind <= OP_BARRIER || kind == OP_NEW_GROUP || kind == OP_UNKNOWN;
}

static inline bool operation_is_point_to_point(enum operation_kind kind)
{
    return kind == OP_SEND || kind == OP_RECV;
}

/* No member can finish one of these before all have entered it. */
static inline bool operation_needs_all(enum operation_kind kind)
{
    return kind == OP_ALL_REDUCE || kind == OP_ALL_GATHER || kind == OP_REDUCE_SCATTER ||
           kind == OP_BARRIER;
}

/* In both structs, a string that is NULL is read back as "". */
struct group {
    const char *name;        /* As the framework has it, such as "0". */
    const char *description; /* Such as "default_pg". */
    uint32_t size;
    const uint64_t *members; /* Nodes, ascending. */
};

/* One call from one place in the program, however often it is made. */
struct operation {
    uint64_t group; /* 0 for OP_NONE. */
    enum operation_kind kind;

    /* The ranks must agree on each of these five, where both give it. */
    uint64_t elements; /* 1 + their number; 0 where it is unknown or may rightly differ. */
    uint32_t root;     /* 1 + the node, or 0. */
    const char *dtype;
    const char *reduction;
    const char *detail;

    uint32_t tag;       /* A send pairs with a recv of the same tag. */
    uint64_t bytes;     /* What this rank puts in. */
    const char *source; /* "FILE:LINE" of the innermost frame of the user's own code. */
    const char *stack;  /* Lines of "FILE:LINE in FUNCTION", the innermost last. */
};

/* New payloads for OBS_DEFINED. */
struct payload *group_encode(const struct group *group);
struct payload *operation_encode(const struct operation *operation);

/* Never 0. */
uint64_t definition_id(const struct payload *definition);

/* False if it defines something else. The result points into the payload. */
bool group_decode(const struct payload *definition, struct group *group);
bool operation_decode(const struct payload *definition, struct operation *operation);
