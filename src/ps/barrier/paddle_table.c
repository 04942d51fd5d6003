/* Paddle 2's BarrierTable, flaws included; each is marked FLAW. A request thread adds its trainer
 * to a set. The one that fills the set applies the gradients, empties it and notifies the rest. */
#include "src/ps/barrier/barriers.h"

#include <stdlib.h>

/* A trainer's newest request thread. Nobody awaits the answer of an older one. */
struct table_waiter {
    struct psim_arrival arrival;
    int64_t wakes_ns; /* PSIM_NEVER until it is notified. */
    bool is_asleep;
    bool is_in_set;
    bool awaits_lock; /* It came while the gradients were being applied. */
    bool has_left;
};

struct barrier_table {
    struct psim_server *server;
    enum psim_phase next_phase; /* Only to tell the server. The table knows no phases. */
    uint32_t trigger;
    uint32_t set_size;
    uint32_t opener; /* Who holds the lock; the number of trainers if no waiter does. */
    bool is_locked;
    struct table_waiter waiters[];
};

static void pass(struct barrier_table *table, struct table_waiter *waiter)
{
    waiter->is_asleep = false;
    table->server->answer(table->server, waiter->arrival, PSIM_PASS);
}

/* FLAW: a thread goes on only if it finds the set empty. If a trainer has reached the next barrier
 * by the time it wakes, it sleeps again, and both wait for good. */
static void timer(void *state)
{
    struct barrier_table *table = state;
    const int64_t now_ns = table->server->now_ns(table->server);
    int64_t next_ns = PSIM_NEVER;
    for (uint32_t t = 0; t < table->server->config.trainers; t++) {
        struct table_waiter *waiter = &table->waiters[t];
        if (waiter->wakes_ns <= now_ns) {
            waiter->wakes_ns = PSIM_NEVER;
            if (table->set_size == 0) pass(table, waiter);
        }
        if (waiter->wakes_ns < next_ns) next_ns = waiter->wakes_ns;
    }
    table->server->set_timer(table->server, next_ns);
}

static void release(struct barrier_table *table)
{
    struct psim_server *server = table->server;
    table->set_size = 0;
    for (uint32_t t = 0; t < server->config.trainers; t++) {
        struct table_waiter *waiter = &table->waiters[t];
        waiter->is_in_set = false;
        if (!waiter->is_asleep) continue;
        const int64_t delay_ns = t == table->opener ? 0 : server->draw_wakeup_ns(server);
        waiter->wakes_ns = server->now_ns(server) + delay_ns;
    }
    timer(table);
}

static void open_if_full(struct barrier_table *table, uint32_t opener)
{
    if (table->is_locked || table->set_size == 0 || table->set_size < table->trigger) return;
    const enum psim_phase phase = table->next_phase;
    table->next_phase = phase == PSIM_SEND ? PSIM_FETCH : PSIM_SEND;
    table->opener = opener;
    table->is_locked = phase == PSIM_SEND;
    table->server->open(table->server, phase);
    if (phase == PSIM_FETCH) release(table);
}

static bool is_older(struct psim_arrival a, struct psim_arrival b)
{
    return a.step < b.step || (a.step == b.step && a.phase < b.phase);
}

/* FLAW: one set serves both barriers and all steps, so a request that comes again after its
 * barrier has opened counts for the next. From then on that trainer is one barrier behind. */
static void enter(struct barrier_table *table, uint32_t trainer)
{
    struct table_waiter *waiter = &table->waiters[trainer];
    table->set_size += !waiter->is_in_set;
    waiter->is_in_set = true;
    open_if_full(table, trainer);
}

static void arrive(void *state, struct psim_arrival arrival)
{
    struct barrier_table *table = state;
    struct table_waiter *waiter = &table->waiters[arrival.trainer];
    if (!is_older(arrival, waiter->arrival)) {
        waiter->arrival = arrival;
        waiter->is_asleep = true;
    }
    waiter->awaits_lock = table->is_locked;
    if (!table->is_locked) enter(table, arrival.trainer);
}

static void updated(void *state)
{
    struct barrier_table *table = state;
    table->is_locked = false;
    release(table);
    for (uint32_t t = 0; t < table->server->config.trainers && !table->is_locked; t++) {
        if (!table->waiters[t].awaits_lock) continue;
        table->waiters[t].awaits_lock = false;
        enter(table, t);
    }
}

/* A barrier of type 2. Paddle 2.6's own trainers never send one. */
static void leave(void *state, uint32_t trainer)
{
    struct barrier_table *table = state;
    table->trigger -= !table->waiters[trainer].has_left;
    table->waiters[trainer].has_left = true;
    open_if_full(table, table->server->config.trainers);
}

static void join(void *state, uint32_t trainer)
{
    struct barrier_table *table = state;
    struct table_waiter *waiter = &table->waiters[trainer];
    table->trigger += waiter->has_left;
    *waiter = (struct table_waiter){.wakes_ns = PSIM_NEVER, .is_in_set = waiter->is_in_set};
}

static void *create(struct psim_server *server)
{
    const uint32_t trainers = server->config.trainers;
    struct barrier_table *table = calloc(1, sizeof *table + trainers * sizeof(struct table_waiter));
    if (!table) return NULL;
    table->server = server;
    table->trigger = trainers;
    for (uint32_t t = 0; t < trainers; t++) table->waiters[t].wakes_ns = PSIM_NEVER;
    return table;
}

const struct psim_barrier_type paddle_table_barrier = {
    .name = "paddle_table",
    .never_resent = true,
    .create = create,
    .destroy = free,
    .arrive = arrive,
    .join = join,
    .leave = leave,
    .updated = updated,
    .timer = timer,
};
