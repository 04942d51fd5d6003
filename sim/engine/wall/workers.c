#include "sim/engine/wall/workers.h"

#include "sim/engine/wall/run_clock.h"
#include "src/base/fatal.h"
#include "src/base/fifo.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

struct workers {
    VECTOR(pthread_t) threads;
    uint32_t most_threads;
    atomic_bool has_finished; /* Whether `finished` holds any, so that polling takes no lock. */

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t given;
    pthread_cond_t returned;
    struct fifo queue;
    struct fifo finished;
    size_t busy_threads;
    bool is_stopping;
};

static void finish(struct workers *workers, const struct work_item *work_item)
{
    fifo_push(&workers->finished, work_item);
    workers->has_finished = true;
}

static bool take(struct workers *workers, struct work_item *work_item)
{
    pthread_mutex_lock(&workers->lock);
    while (!workers->is_stopping && workers->queue.count == 0)
        pthread_cond_wait(&workers->given, &workers->lock);
    const bool has_one = !workers->is_stopping && fifo_pop(&workers->queue, work_item);
    workers->busy_threads += has_one;
    pthread_mutex_unlock(&workers->lock);
    return has_one;
}

static void *work(void *argument)
{
    struct workers *workers = argument;
    for (struct work_item work_item; take(workers, &work_item);) {
        work_item.task->run(work_item.task);
        pthread_mutex_lock(&workers->lock);
        workers->busy_threads--;
        finish(workers, &work_item);
        pthread_mutex_unlock(&workers->lock);
        pthread_cond_signal(&workers->returned);
    }
    return NULL;
}

/* Requests to stop are left to the giver's thread, so that they interrupt no task's system call. */
static void add_thread(struct workers *workers)
{
    sigset_t blocked;
    sigset_t before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, workers) == 0)
        VECTOR_PUSH(workers->threads, thread);
    else if (workers->threads.count == 0)
        fatal_environment("cannot start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

struct workers *workers_create(uint32_t most_threads, size_t queue_limit)
{
    struct workers *workers = NEW(struct workers);
    workers->most_threads = most_threads;
    workers->queue = fifo_make(sizeof(struct work_item), queue_limit);
    workers->finished = fifo_make(sizeof(struct work_item), SIZE_MAX);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->given, NULL);
    pthread_cond_init(&workers->returned, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return workers;
}

void workers_stop(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->is_stopping = true;
    for (struct work_item work_item; fifo_pop(&workers->queue, &work_item);)
        finish(workers, &work_item);
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_broadcast(&workers->given);
    while (workers->threads.count > 0)
        pthread_join(workers->threads.items[--workers->threads.count], NULL);
}

void workers_destroy(struct workers *workers)
{
    ASSERT(workers->threads.count == 0 && !workers->has_finished);
    pthread_cond_destroy(&workers->returned);
    pthread_cond_destroy(&workers->given);
    pthread_mutex_destroy(&workers->lock);
    fifo_free(&workers->finished);
    fifo_free(&workers->queue);
    free(workers->threads.items);
    free(workers);
}

bool workers_give(struct workers *workers, struct work_item work_item)
{
    pthread_mutex_lock(&workers->lock);
    const bool fits = fifo_push(&workers->queue, &work_item);
    const size_t wanted = workers->busy_threads + workers->queue.count;
    pthread_mutex_unlock(&workers->lock);
    if (!fits) return false;
    if (workers->threads.count < MIN(wanted, workers->most_threads)) add_thread(workers);
    pthread_cond_signal(&workers->given);
    return true;
}

bool workers_collect(struct workers *workers, struct work_item *work_item)
{
    if (!workers->has_finished) return false;
    pthread_mutex_lock(&workers->lock);
    fifo_pop(&workers->finished, work_item);
    workers->has_finished = workers->finished.count > 0;
    pthread_mutex_unlock(&workers->lock);
    return true;
}

void workers_wait(struct workers *workers, int64_t most_ns)
{
    const int64_t until_ns = monotonic_ns() + most_ns;
    const struct timespec until = {until_ns / SECOND, until_ns % SECOND};
    pthread_mutex_lock(&workers->lock);
    while (workers->finished.count == 0 &&
           pthread_cond_timedwait(&workers->returned, &workers->lock, &until) == 0) {
    }
    pthread_mutex_unlock(&workers->lock);
}
