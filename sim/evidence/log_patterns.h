/* log_patterns.h: the lines that frameworks and launchers write when a job hangs or dies. */
#pragma once

#include "sim/evidence/evidence.h"

/* Some lines mean something only after another. */
enum log_context {
    IN_ANY,
    IN_STALL_REPORT,
    IN_TRACEBACK,
    IN_FAILURES,   /* torchrun's list of them. */
    IN_ROOT_CAUSE, /* Its last item. */
};

enum log_effect {
    EFFECT_NOTE,
    EFFECT_CONTEXT, /* It begins the context `then`, and is no note. */
    EFFECT_SUBJECT, /* It says which rank the next lines are about. */
    EFFECT_NOTHING, /* It looks like a later pattern, and is harmless. */
};

struct log_pattern {
    const char *clue;  /* The line holds this. It spares most lines the expression. */
    const char *shape; /* An extended regular expression, in which # stands for a number's group. */
    /* A letter for each group: r the rank that it is about, R the same if nothing else gives it,
     * l its place in the group, n the rank or server that it names, N a list of ranks, s the
     * sequence, o the operation, e its elements, m a timeout in milliseconds, t one in seconds,
     * q the last call enqueued, c the last completed, g the group, G its number on this rank, d its
     * description, M its members, x a detail, w the job's size, and - nothing. */
    const char *captures;
    enum note_kind kind;
    enum log_context within;
    enum log_effect effect;
    enum log_context then;
    bool goes_on; /* Later patterns may match the line too. */
};

extern const struct log_pattern LOG_PATTERNS[];
extern const size_t LOG_PATTERN_COUNT;

/* Each has one group, the rank of the process that wrote the line. The surest is first. */
extern const char *const LOG_PREFIXES[];
extern const size_t LOG_PREFIX_COUNT;
/* So many of them could be nothing else. */
extern const size_t SURE_PREFIX_COUNT;

/* How NCCL's lines name a group. The letters are as above. */
extern const struct log_pattern GROUP_PATTERNS[];
extern const size_t GROUP_PATTERN_COUNT;
