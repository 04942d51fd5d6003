/* stage.h: one node of a scenario on a host of its own, where the test plays all the others. */
#pragma once

#include "sim/run/plan.h"
#include "src/protocol/node.h"

struct stage {
    struct host host;
    struct inputs *inputs;
    struct scenario *scenario;
    struct plan *plan;
    struct node *node;

    VECTOR(struct message) sent; /* All that the node has sent, with the parcels. */
    VECTOR(bool) is_answered;    /* For each of those. */
    VECTOR(struct work) work;    /* What it has started and the test has not finished. */
    uint32_t observed[OBS_KINDS];
    int64_t wake_ns;
    uint32_t serial;
};

/* The scenario must be valid. */
PRINTF_LIKE(1, 2) struct stage *stage_create(const char *format, ...);
void stage_destroy(struct stage *stage);

void stage_start(struct stage *stage, enum role role, uint32_t index);
void stage_deliver(struct stage *stage, const struct message *message);
/* Finishes the oldest work, at no cost in time. */
void stage_finish_work(struct stage *stage);
/* Moves the clock on, and wakes the node whenever it has asked for that. */
void stage_wait(struct stage *stage, int64_t ns);

/* How many messages of this kind are sent and not answered, and the place in `sent` of the oldest.
 * The second needs there to be one. */
size_t stage_open_count(const struct stage *stage, enum message_kind kind);
size_t stage_oldest(const struct stage *stage, enum message_kind kind);
/* A pull gets the initial parameters. */
void stage_answer(struct stage *stage, size_t place, enum status status);
/* Answers the open requests of this kind, and those that follow from that. */
void stage_answer_all(struct stage *stage, enum message_kind kind);
