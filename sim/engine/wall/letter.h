/* letter.h: what the wall engine's ranks tell each other. They all run the same program. */
#pragma once

#include "sim/world/world.h"
#include "src/base/duration.h"

/* How often rank 0 calls the roll, and how often every rank shows that it is alive. */
#define TICK_NS (20 * MILLISECOND)

/* What rank 0 wants of every rank. A run passes through these in order. */
enum stage {
    STAGE_RUNNING,
    STAGE_HALTED,     /* Run no more events. */
    STAGE_DRAINING,   /* Take in what is still on its way; of a completed job, run the farewells. */
    STAGE_DISCLOSING, /* Have the nodes show what they hold. */
    STAGE_OVER,       /* This call and its answer are the last letters. */
};

struct call {
    enum stage stage;
    bool says_farewells;
    bool has_lost_ranks;
    int64_t ended_ns;
};

/* The answer to a call. It follows all that the rank has observed before `time_ns`. */
struct answer {
    int64_t time_ns;
    /* Its `pending` includes the messages exported less those imported, and may wrap around: only
     * the sum over all ranks has a meaning. */
    struct vital_signs signs;
    uint64_t messages;
    uint64_t exported;
    uint64_t imported;
    bool has_events;
    bool wants_stop;
};

enum letter_kind {
    LETTER_MESSAGE,
    LETTER_OBSERVATION,
    LETTER_CALL,
    LETTER_ANSWER,
    LETTER_ALIVE,
    LETTER_DESERTION, /* The sender has given up on the receiver, which finds this if it wakes. */
};

struct letter {
    enum letter_kind kind;
    uint32_t rank; /* The other end. */
    union {
        struct event event;
        struct observation observation;
        struct call call;
        struct answer answer;
    };
};

/* Where the letter keeps its parcel, or NULL if it is of a kind that has none. */
static inline struct parcel **letter_parcel(struct letter *letter)
{
    if (letter->kind == LETTER_MESSAGE) return &letter->event.message.parcel;
    if (letter->kind != LETTER_OBSERVATION || letter->observation.kind != OBS_SNAPSHOT) return NULL;
    return &letter->observation.parcel;
}
