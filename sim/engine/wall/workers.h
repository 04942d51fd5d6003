/* workers.h: threads that take tasks from a bounded blocking queue. They start as they are needed,
 * and a single one runs its tasks in order. All calls come from one thread, the giver. */
#pragma once

#include "src/protocol/host.h"

struct errand {
    struct task *task;
    void *ticket; /* The giver's own. */
};

struct workers *workers_create(uint32_t most_threads, size_t queue_limit);
/* Starts no more tasks, and waits for those that are running. Every errand can then be collected,
 * whether it has run or not. */
void workers_stop(struct workers *workers);
/* After workers_stop, once all errands are collected. */
void workers_destroy(struct workers *workers);

/* Never blocks: false if the queue is full. */
bool workers_give(struct workers *workers, struct errand errand);
/* Never blocks: false if no errand is over. */
bool workers_collect(struct workers *workers, struct errand *errand);
/* Sleeps until there is an errand to collect, or for `most_ns`. */
void workers_wait(struct workers *workers, int64_t most_ns);
