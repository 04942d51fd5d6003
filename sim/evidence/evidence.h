/* evidence.h: what a real job has left behind, rank by rank. The readers fill it in, each from its
 * own kind of file; `evidence_settle` makes one account of it, and `evidence_play` turns that into
 * observations. Ranks here are the job's own numbers, not nodes. */
#pragma once

#include "sim/scenario/node_set.h"
#include "src/base/id_map.h"
#include "src/collective/operation.h"

enum { EVIDENCE_RANKS_MAX = 1 << 18, NO_RANK = NO_NODE };

struct recorded_group {
    const char *name, *description;
    struct node_list members; /* In the group's own order until settled, and then ascending. */
    bool is_listed;           /* Some file gives the members. Otherwise they are inferred. */
    bool has_pairs;           /* Sends and recvs spoil its counters. */
};

/* Its strings are the evidence's own, so equal ones have one address. */
struct recorded_operation {
    uint32_t group;
    enum operation_kind kind;
    uint64_t elements; /* As in struct operation. */
    uint64_t bytes;
    int64_t timeout_ns; /* 0 if it is unknown. */
    const char *dtype, *detail, *source, *stack;
};

enum recorded_state {
    CALL_COMPLETED,
    CALL_UNFINISHED,
    CALL_RETIRED, /* It completed or it failed: Gloo's recorder does not say. Until settled. */
};

struct recorded_call {
    int64_t entered_ns;
    int64_t ended_ns; /* When it was seen to be complete; 0 if that is unknown. */
    uint32_t operation;
    uint32_t sequence;
    uint32_t peer;       /* A place in the group until settled, and then a rank; or NO_RANK. */
    uint32_t entry : 24; /* Its place in the dump, from 1; 0 if it is inferred. */
    uint32_t state : 2;  /* enum recorded_state */
    uint32_t is_gloo : 1;
    uint32_t is_batched : 1; /* It runs together with the call before it. */
};

/* How far a rank has got in a group whose calls it does not list. */
struct recorded_progress {
    uint32_t group;
    uint32_t completed;
};

struct traced_step {
    int64_t number;
    int64_t length_ns;
    int64_t busy_ns; /* Outside collectives. */
};

struct recorded_rank {
    const char *dump; /* Its file, or NULL. */
    const char *trace;
    bool has_log;
    bool is_damaged; /* It wrote a dump that cannot be used. */
    bool lacks_early_calls;
    bool has_frames;
    VECTOR(struct recorded_call) calls;
    VECTOR(struct recorded_progress) progress;
    VECTOR(struct traced_step) steps;

    /* Once settled. */
    bool is_recorded;
    int64_t late_ns; /* It came back then, after the others had given up; or 0. */
    /* Each may be NULL. */
    const struct log_note *death, *complaint, *missed_by;
};

enum note_kind {
    /* The rank was waiting. Of several from one rank, the first of these kinds counts. */
    NOTE_SAW_MISMATCH,
    NOTE_TIMED_OUT,
    NOTE_LOST_PEER,
    NOTE_MISSES_RANK,   /* `named` */
    NOTE_MISSES_SERVER, /* `named`, or NO_RANK if only its address is given */
    NOTE_FINGERPRINT,   /* What `rank` was about to call when a mismatch was found. */

    NOTE_PROGRESS, /* `enqueued` and `completed`, in `group` */
    NOTE_RAISED,
    NOTE_KILLED,
    NOTE_EXITED_FIRST,
    NOTE_EXITED, /* With an error, for a reason that the line does not give. */
};

/* One line of a log. What it does not say is 0 or NULL. */
struct log_note {
    enum note_kind kind;
    uint32_t rank; /* Or NO_RANK. */
    uint32_t named;
    uint32_t group_rank; /* Its place in the group, or NO_RANK. */
    const char *file;
    uint64_t line;
    const char *text;
    const char *group, *group_description, *members, *detail;
    enum operation_kind operation; /* OP_WAIT if it is not given. */
    uint32_t sequence, enqueued, completed;
    uint64_t elements;
    int64_t timeout_ns;
    bool is_hearsay;     /* Another rank wrote it. */
    bool is_local_group; /* `group` is the rank's own number for it. */
};

struct unusable_file {
    const char *file;
    char *why;
};

/* All zeros is empty. */
struct evidence {
    VECTOR(struct recorded_rank) ranks;
    VECTOR(struct recorded_group) groups;
    VECTOR(struct recorded_operation) operations;
    VECTOR(struct log_note) notes;
    uint32_t stated_size; /* The job's ranks, if a file says; otherwise 0. */
    uint32_t servers;

    uint64_t dumps, logs, traces, passed_over;
    uint64_t quiet_logs; /* Of those passed over: a rank's own log, with nothing to report. */
    bool has_shared_log; /* One file holds several ranks' lines. */
    VECTOR(struct unusable_file) unusable;
    VECTOR(char *) warnings;

    /* Once settled. */
    bool is_from_traces;
    bool is_timed; /* Some file gave times. */
    bool has_trouble;
    bool is_still_moving; /* The dumps were taken as it ran. */
    bool has_early_calls;
    bool spares_silent; /* That a rank is silent proves nothing. */
    int64_t end_ns;
    uint32_t failed_rank; /* The first to give up, or NO_RANK. */
    enum call_failure failure;

    VECTOR(char *) strings;
    struct id_map string_numbers, group_numbers, operation_numbers;
};

void evidence_free(struct evidence *evidence);

/* A copy that lives as long as the evidence. */
const char *evidence_string(struct evidence *evidence, const char *string);
/* Makes room for it. Pointers to other ranks do not survive that. */
struct recorded_rank *evidence_rank(struct evidence *evidence, uint32_t rank);
/* Groups of one name differ if their `members`, a list of numbers that may be "", do. */
uint32_t evidence_group(struct evidence *evidence, const char *name, const char *description,
                        const char *members, size_t length);
uint32_t evidence_world(struct evidence *evidence);
uint32_t evidence_operation(struct evidence *evidence, struct recorded_operation operation);
PRINTF_LIKE(2, 3) void evidence_warn(struct evidence *evidence, const char *format, ...);

/* By any framework's name for it, such as "nccl:_all_gather_base" or "ALLREDUCE". */
enum operation_kind operation_kind_named(const char *name);
/* Whether all ranks must bring the same number of elements to an operation of that name. */
bool operation_has_one_size(const char *name);

static inline const struct recorded_operation *
evidence_operation_of(const struct evidence *evidence, const struct recorded_call *call)
{
    return &evidence->operations.items[call->operation];
}

static inline bool note_is_complaint(const struct log_note *note)
{
    return note->kind <= NOTE_FINGERPRINT;
}

static inline struct cluster evidence_cluster(const struct evidence *evidence)
{
    return (struct cluster){evidence->servers, (uint32_t)evidence->ranks.count};
}
