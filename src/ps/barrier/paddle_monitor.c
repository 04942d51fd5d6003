/* Paddle's BarrierMonitor of 2020, flaws included; each is marked FLAW. Request threads join a
 * queue and sleep on a shared flag, while a monitor thread polls the length of the current queue.
 * Polls that could change nothing are skipped. */
#include "src/ps/barrier/barriers.h"

#include <stdlib.h>

static const int64_t POLL_NS = 1000000;
static const int64_t FIRST_POLL_NS = 1000000000;

/* A trainer's request thread. */
struct sleeper {
    struct psim_arrival arrival;
    bool is_asleep;
    int64_t wakes_ns; /* PSIM_NEVER until it is notified. */
};

enum monitor_state { POLLING, AWAITING_SERVER, STUCK };

struct monitor {
    struct psim_server *server;
    enum monitor_state state;
    enum psim_phase phase;
    bool passed_first_barrier;
    bool released; /* The shared flag. */
    bool valid;
    int64_t workers;
    int64_t arrivals[2]; /* By phase. Those beyond the queue's capacity block outside it. */
    int64_t polls_from_ns;
    int64_t next_poll_ns;
    int64_t listens_from_ns; /* When the monitor is asleep and can hear the server. */
    struct sleeper sleepers[];
};

static int64_t now_ns(struct monitor *monitor)
{
    return monitor->server->now_ns(monitor->server);
}

static int64_t queue_length(const struct monitor *monitor)
{
    const int64_t capacity = monitor->server->config.trainers;
    const int64_t arrivals = monitor->arrivals[monitor->phase];
    return arrivals < capacity ? arrivals : capacity;
}

/* FLAW: arrivals are counted, not identified. FLAW: a queue can pass its target unseen. */
static bool queue_is_complete(const struct monitor *monitor)
{
    return monitor->workers > 0 && queue_length(monitor) == monitor->workers;
}

/* FLAW: the first barrier has no limit. FLAW: the time waited is zeroed on every pass, so it never
 * gets past one poll. */
static bool has_timed_out(const struct monitor *monitor)
{
    return monitor->passed_first_barrier && monitor->workers > 0 &&
           monitor->server->config.timeout_ns <= POLL_NS;
}

static void schedule(struct monitor *monitor)
{
    if (monitor->next_poll_ns == PSIM_NEVER && monitor->state == POLLING &&
        (queue_is_complete(monitor) || has_timed_out(monitor))) {
        const int64_t period = monitor->passed_first_barrier ? POLL_NS : FIRST_POLL_NS;
        const int64_t elapsed = now_ns(monitor) - monitor->polls_from_ns;
        monitor->next_poll_ns = monitor->polls_from_ns + (elapsed / period + 1) * period;
    }
    int64_t next_ns = monitor->next_poll_ns;
    for (uint32_t t = 0; t < monitor->server->config.trainers; t++)
        if (monitor->sleepers[t].wakes_ns < next_ns) next_ns = monitor->sleepers[t].wakes_ns;
    if (next_ns < now_ns(monitor)) next_ns = now_ns(monitor);
    monitor->server->set_timer(monitor->server, next_ns);
}

static void notify_sleepers(struct monitor *monitor)
{
    for (uint32_t t = 0; t < monitor->server->config.trainers; t++)
        if (monitor->sleepers[t].is_asleep)
            monitor->sleepers[t].wakes_ns =
                now_ns(monitor) + monitor->server->draw_wakeup_ns(monitor->server);
    monitor->state = POLLING;
    monitor->polls_from_ns = now_ns(monitor);
}

/* FLAW: a timeout flips the phase and wakes the optimizer, just as success does. */
static void release(struct monitor *monitor, bool valid)
{
    struct psim_server *server = monitor->server;
    const enum psim_phase phase = monitor->phase;
    if (!valid) server->report_timeout(server);
    monitor->valid = valid;
    monitor->released = true;
    monitor->passed_first_barrier = true;
    monitor->arrivals[phase] -= queue_length(monitor);
    monitor->phase = phase == PSIM_SEND ? PSIM_FETCH : PSIM_SEND;
    server->open(server, phase);
    if (phase == PSIM_FETCH) {
        notify_sleepers(monitor);
        return;
    }
    monitor->state = AWAITING_SERVER;
    monitor->listens_from_ns = now_ns(monitor) + server->draw_wakeup_ns(server);
}

static void updated(void *state)
{
    struct monitor *monitor = state;
    /* FLAW: the monitor waits with no condition, so it misses a server that answers first. */
    if (now_ns(monitor) < monitor->listens_from_ns)
        monitor->state = STUCK;
    else
        notify_sleepers(monitor);
    schedule(monitor);
}

static void timer(void *state)
{
    struct monitor *monitor = state;
    for (uint32_t t = 0; t < monitor->server->config.trainers; t++) {
        struct sleeper *sleeper = &monitor->sleepers[t];
        if (sleeper->wakes_ns > now_ns(monitor)) continue;
        sleeper->wakes_ns = PSIM_NEVER;
        sleeper->is_asleep = !monitor->released;
        if (monitor->released)
            monitor->server->answer(monitor->server, sleeper->arrival,
                                    monitor->valid ? PSIM_PASS : PSIM_INVALID);
    }
    if (monitor->next_poll_ns <= now_ns(monitor)) {
        monitor->next_poll_ns = PSIM_NEVER;
        if (queue_is_complete(monitor) || has_timed_out(monitor))
            release(monitor, queue_is_complete(monitor));
    }
    schedule(monitor);
}

static void arrive(void *state, struct psim_arrival arrival)
{
    struct monitor *monitor = state;
    /* FLAW: this also takes the release from threads that have yet to wake. */
    monitor->released = false;
    monitor->arrivals[arrival.phase]++;
    monitor->sleepers[arrival.trainer] = (struct sleeper){arrival, true, PSIM_NEVER};
    if (queue_is_complete(monitor)) schedule(monitor);
}

static void leave(void *state, uint32_t trainer)
{
    (void)trainer;
    struct monitor *monitor = state;
    monitor->workers--;
    if (queue_is_complete(monitor)) schedule(monitor);
}

static void *create(struct psim_server *server)
{
    const uint32_t trainers = server->config.trainers;
    struct monitor *monitor = calloc(1, sizeof *monitor + trainers * sizeof(struct sleeper));
    if (!monitor) return NULL;
    monitor->server = server;
    monitor->workers = trainers;
    monitor->polls_from_ns = now_ns(monitor);
    monitor->next_poll_ns = PSIM_NEVER;
    for (uint32_t t = 0; t < trainers; t++) monitor->sleepers[t].wakes_ns = PSIM_NEVER;
    return monitor;
}

const struct psim_barrier_type paddle_monitor_barrier = {
    .name = "paddle_monitor",
    .never_resent = true,
    .create = create,
    .destroy = free,
    .arrive = arrive,
    .leave = leave,
    .updated = updated,
    .timer = timer,
};
