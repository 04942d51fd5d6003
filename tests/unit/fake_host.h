/* fake_host.h: one node of a scenario on a host of its own, where the test plays all the others. */
#pragma once

#include "sim/plan/plan.h"
#include "src/node/node.h"

struct fake_host {
    struct host host;
    struct inputs *inputs;
    struct scenario *scenario;
    struct plan *plan;
    struct node *node;

    VECTOR(struct message) sent; /* All that the node has sent, with the payloads. */
    VECTOR(bool) is_answered;    /* For each of those. */
    VECTOR(struct work) work;    /* What it has started and the test has not finished. */
    uint32_t observed[OBS_KINDS];
    int64_t wake_ns;
    uint32_t serial;
};

/* The scenario must be valid. */
PRINTF_LIKE(1, 2) struct fake_host *fake_host_create(const char *format, ...);
void fake_host_destroy(struct fake_host *fake_host);

void fake_host_start(struct fake_host *fake_host, enum role role, uint32_t index);
void fake_host_deliver(struct fake_host *fake_host, const struct message *message);
/* Finishes the oldest work, at no cost in time. */
void fake_host_finish_work(struct fake_host *fake_host);
/* Moves the clock on, and wakes the node whenever it has asked for that. */
void fake_host_wait(struct fake_host *fake_host, int64_t ns);

/* How many messages of this kind are sent and not answered, and the place in `sent` of the oldest.
 * The second needs there to be one. */
size_t fake_host_open_count(const struct fake_host *fake_host, enum message_kind kind);
size_t fake_host_oldest(const struct fake_host *fake_host, enum message_kind kind);
/* A pull gets the initial parameters. */
void fake_host_answer(struct fake_host *fake_host, size_t place, enum status status);
/* Answers the open requests of this kind, and those that follow from that. */
void fake_host_answer_all(struct fake_host *fake_host, enum message_kind kind);
