/* The sound barrier: arrivals count by identity and step, and every wait has a limit. */
#include "src/base/fatal.h"
#include "src/ps/barrier/barriers.h"

#include <stdlib.h>

struct membership {
    bool is_member;
    /* Has arrived at the send barrier of the coming step. In the fetch phase, it is early. */
    bool at_send;
    bool released; /* By the last send barrier, so the fetch barrier waits for it. */
    bool at_fetch;
};

enum stage { SENDING, UPDATING, FETCHING };

struct sound_state {
    struct psim_server *server;
    enum stage stage;
    uint32_t step;
    uint32_t timeouts; /* In this stage. */
    bool timer_is_set;
    /* Each equals the number of trainers with that flag. */
    uint32_t members, at_send, released, at_fetch;
    struct membership trainers[];
};

static void set_flag(bool *flag, uint32_t *count, bool value)
{
    *count = *count - *flag + value;
    *flag = value;
}

static void answer(struct sound_state *barrier, uint32_t trainer, enum psim_phase phase,
                   enum psim_verdict verdict)
{
    barrier->server->answer(barrier->server, (struct psim_arrival){trainer, barrier->step, phase},
                            verdict);
}

static void enter(struct sound_state *barrier, enum stage stage)
{
    barrier->stage = stage;
    barrier->timeouts = 0;
    barrier->timer_is_set = false;
    barrier->server->set_timer(barrier->server, PSIM_NEVER);
}

static void open_send(struct sound_state *barrier)
{

    enter(barrier, UPDATING);
    for (uint32_t t = 0; t < barrier->server->config.trainers; t++)
        barrier->trainers[t].released = barrier->trainers[t].at_send,
        barrier->trainers[t].at_send = false;
    barrier->released = barrier->at_send;
    barrier->at_send = 0;
    barrier->server->open(barrier->server, PSIM_SEND);
}

static void open_fetch(struct sound_state *barrier)
{

    enter(barrier, SENDING);
    barrier->server->open(barrier->server, PSIM_FETCH);
    for (uint32_t t = 0; t < barrier->server->config.trainers; t++) {
        struct membership *member = &barrier->trainers[t];
        if (member->at_fetch) answer(barrier, t, PSIM_FETCH, PSIM_PASS);
        member->released = member->at_fetch = false;
    }
    barrier->released = barrier->at_fetch = 0;
    barrier->step++;
}

/* Opens whatever is complete, and starts the timeout if anyone is left waiting. */
static void advance(struct sound_state *barrier)
{
    struct psim_server *server = barrier->server;
    /* Nothing is asserted of the order of calls, which a plugin that wraps this one decides. */
    ASSERT(barrier->members <= server->config.trainers);
    ASSERT(barrier->at_send <= barrier->members);
    ASSERT(barrier->at_fetch <= barrier->released && barrier->released <= barrier->members);
    if (barrier->stage == FETCHING && barrier->at_fetch == barrier->released) open_fetch(barrier);
    const uint32_t quorum = server->config.quorum;
    const uint32_t needed = quorum < barrier->members ? quorum : barrier->members;
    if (barrier->stage == SENDING && barrier->at_send > 0 && barrier->at_send >= needed)
        open_send(barrier);

    if (barrier->stage == UPDATING || barrier->timer_is_set) return;
    if (barrier->at_send + barrier->at_fetch == 0 || server->config.timeout_ns == PSIM_NEVER)
        return;
    barrier->timer_is_set = true;
    server->set_timer(server, server->now_ns(server) + server->config.timeout_ns);
}

static void arrive_at_send(struct sound_state *barrier, struct psim_arrival arrival)
{
    struct membership *member = &barrier->trainers[arrival.trainer];
    /* Once this step's send barrier has opened, an arrival for the next is early, and counts. */
    const uint32_t coming_step = barrier->step + (barrier->stage != SENDING);
    if (arrival.step == coming_step)
        set_flag(&member->at_send, &barrier->at_send, true);
    else if (arrival.step != barrier->step || !member->released)
        barrier->server->answer(barrier->server, arrival, PSIM_LATE);
    else if (barrier->stage == FETCHING) /* Its answer was lost. */
        barrier->server->answer(barrier->server, arrival, PSIM_PASS);
}

static void arrive(void *state, struct psim_arrival arrival)
{
    struct sound_state *barrier = state;
    struct membership *member = &barrier->trainers[arrival.trainer];
    if (arrival.phase == PSIM_SEND)
        arrive_at_send(barrier, arrival);
    else if (arrival.step == barrier->step && member->released)
        set_flag(&member->at_fetch, &barrier->at_fetch, true);
    else
        barrier->server->answer(barrier->server, arrival, PSIM_PASS);
    advance(barrier);
}

static void set_membership(struct sound_state *barrier, uint32_t trainer, bool is_member)
{
    struct membership *member = &barrier->trainers[trainer];
    set_flag(&member->is_member, &barrier->members, is_member);
    set_flag(&member->at_send, &barrier->at_send, false);
    set_flag(&member->released, &barrier->released, false);
    set_flag(&member->at_fetch, &barrier->at_fetch, false);
}

static void join(void *barrier, uint32_t trainer)
{
    set_membership(barrier, trainer, true);
    advance(barrier);
}

static void leave(void *barrier, uint32_t trainer)
{
    set_membership(barrier, trainer, false);
    advance(barrier);
}

static void updated(void *state)
{
    struct sound_state *barrier = state;

    enter(barrier, FETCHING);
    for (uint32_t t = 0; t < barrier->server->config.trainers; t++)
        if (barrier->trainers[t].released) answer(barrier, t, PSIM_SEND, PSIM_PASS);
    advance(barrier);
}

static void turn_back_waiters(struct sound_state *barrier)
{
    const bool sending = barrier->stage == SENDING;
    for (uint32_t t = 0; t < barrier->server->config.trainers; t++) {
        bool *waits = sending ? &barrier->trainers[t].at_send : &barrier->trainers[t].at_fetch;
        if (*waits) answer(barrier, t, sending ? PSIM_SEND : PSIM_FETCH, PSIM_INVALID);
        set_flag(waits, sending ? &barrier->at_send : &barrier->at_fetch, false);
    }
}

static void evict_missing(struct sound_state *barrier)
{
    for (uint32_t t = 0; t < barrier->server->config.trainers; t++) {
        const struct membership member = barrier->trainers[t];
        if (barrier->stage == SENDING ? !member.is_member || member.at_send
                                      : !member.released || member.at_fetch)
            continue;
        set_membership(barrier, t, false);
        barrier->server->evict(barrier->server, t);
    }
}

static void timer(void *state)
{
    struct sound_state *barrier = state;
    struct psim_server *server = barrier->server;
    const enum psim_timeout_policy policy = server->config.on_timeout;
    barrier->timer_is_set = false;
    /* Those who started the clock have restarted or left since, so nobody is kept waiting. */
    if (barrier->at_send + barrier->at_fetch == 0) return;

    server->report_timeout(server);
    if (policy == PSIM_ABORT ||
        (policy == PSIM_RETRY && barrier->timeouts++ == server->config.retries)) {
        server->abort_job(server);
        return;
    }
    if (policy == PSIM_RETRY) turn_back_waiters(barrier);
    if (policy == PSIM_EVICT) evict_missing(barrier);
    if (policy == PSIM_PROCEED) (barrier->stage == SENDING ? open_send : open_fetch)(barrier);
    advance(barrier);
}

static void *create(struct psim_server *server)
{
    const uint32_t trainers = server->config.trainers;
    struct sound_state *barrier = calloc(1, sizeof *barrier + trainers * sizeof(struct membership));
    if (!barrier) return NULL;
    barrier->server = server;
    barrier->step = server->config.first_step;
    for (uint32_t t = 0; t < trainers; t++) set_membership(barrier, t, true);
    return barrier;
}

const struct psim_barrier_type sound_barrier = {
    .name = "sound",
    .create = create,
    .destroy = free,
    .arrive = arrive,
    .join = join,
    .leave = leave,
    .updated = updated,
    .timer = timer,
};
