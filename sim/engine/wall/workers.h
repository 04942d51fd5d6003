/* workers.h: threads that take tasks from a bounded blocking queue. They start as they are needed,
 * and a single one runs its tasks in order. All calls come from one thread, the giver. */
#pragma once

#include "src/node/host.h"

struct work_item {
    struct task *task;
    void *ticket; /* The giver's own. */
};

struct workers *workers_create(uint32_t most_threads, size_t queue_limit);
/* Starts no more tasks, and waits for those that are running. Every work_item can then be
 * collected, whether it has run or not. */
void workers_stop(struct workers *workers);
/* After workers_stop, once all work_items are collected. */
void workers_destroy(struct workers *workers);

/* Never blocks: false if the queue is full. */
bool workers_give(struct workers *workers, struct work_item work_item);
/* Never blocks: false if no work_item is over. */
bool workers_collect(struct workers *workers, struct work_item *work_item);
/* Sleeps until there is a work_item to collect, or for `most_ns`. */
void workers_wait(struct workers *workers, int64_t most_ns);
