/* A small barrier to start your own from. It waits for every member, and a timeout ends the job, so
 * it suits scenarios with the default quorum and on_timeout.
 *
 *   cc -shared -fPIC $(pkg-config --cflags psim) roll_call.c -o roll_call.so
 *   psim explore job.ini --plugin ./roll_call.so --set barrier.kind=roll_call
 */
#include <psim.h>
#include <stdlib.h>

struct attendee {
    bool is_member;
    bool owes_fetch;     /* It passed this step's send barrier and has not restarted since. */
    uint32_t arrived[2]; /* By phase: the step of its latest arrival, or 0. */
};

struct barrier {
    struct psim_server *server;
    uint32_t step;
    enum psim_phase phase;
    bool is_updating;
    bool timer_is_set;
    struct attendee trainers[];
};

static void answer_arrived(struct barrier *barrier, enum psim_phase phase)
{
    for (uint32_t t = 0; t < barrier->server->config.trainers; t++)
        if (barrier->trainers[t].arrived[phase] == barrier->step)
            barrier->server->answer(barrier->server, (struct psim_arrival){t, barrier->step, phase},
                                    PSIM_PASS);
}

static void open_phase(struct barrier *barrier)
{
    struct psim_server *server = barrier->server;
    barrier->timer_is_set = false;
    server->set_timer(server, PSIM_NEVER);
    server->open(server, barrier->phase);
    if (barrier->phase == PSIM_SEND) {
        for (uint32_t t = 0; t < server->config.trainers; t++)
            barrier->trainers[t].owes_fetch = barrier->trainers[t].is_member;
        barrier->is_updating = true;
        barrier->phase = PSIM_FETCH;
    } else {
        answer_arrived(barrier, PSIM_FETCH);
        barrier->step++;
        barrier->phase = PSIM_SEND;
    }
}

struct roll_tally {
    uint32_t waiting;
    uint32_t missing;
};

static struct roll_tally call_roll(const struct barrier *barrier)
{
    struct roll_tally tally = {0, 0};
    const bool is_fetch = barrier->phase == PSIM_FETCH;
    for (uint32_t t = 0; t < barrier->server->config.trainers; t++) {
        const struct attendee *trainer = &barrier->trainers[t];
        const bool is_here = trainer->arrived[barrier->phase] == barrier->step;
        /* One that has restarted can be at the next send barrier already. */
        tally.waiting += is_here || trainer->arrived[PSIM_SEND] > barrier->step;
        tally.missing += !is_here && (is_fetch ? trainer->owes_fetch : trainer->is_member);
    }
    return tally;
}

static void advance(struct barrier *barrier)
{
    struct psim_server *server = barrier->server;
    while (!barrier->is_updating) {
        const struct roll_tally tally = call_roll(barrier);
        if (tally.missing == 0 && (tally.waiting > 0 || barrier->phase == PSIM_FETCH)) {
            open_phase(barrier);
            continue;
        }
        if (tally.waiting > 0 && !barrier->timer_is_set &&
            server->config.timeout_ns != PSIM_NEVER) {
            barrier->timer_is_set = true;
            server->set_timer(server, server->now_ns(server) + server->config.timeout_ns);
        }
        return;
    }
}

static void arrive(void *state, struct psim_arrival arrival)
{
    struct barrier *barrier = state;
    struct attendee *trainer = &barrier->trainers[arrival.trainer];
    const bool is_send = arrival.phase == PSIM_SEND;
    const bool has_opened =
        arrival.step < barrier->step ||
        (arrival.step == barrier->step && is_send && barrier->phase == PSIM_FETCH);
    if (!has_opened) {
        trainer->arrived[arrival.phase] = arrival.step;
        advance(barrier);
    } else if (is_send && !(arrival.step == barrier->step && trainer->owes_fetch)) {
        barrier->server->answer(barrier->server, arrival, PSIM_LATE);
    } else if (!is_send || !barrier->is_updating) { /* A repeat, so the answer was lost. */
        barrier->server->answer(barrier->server, arrival, PSIM_PASS);
    }
}

static void join(void *state, uint32_t trainer)
{
    struct barrier *barrier = state;
    barrier->trainers[trainer] = (struct attendee){.is_member = true};
    advance(barrier);
}

static void leave(void *state, uint32_t trainer)
{
    struct barrier *barrier = state;
    barrier->trainers[trainer] = (struct attendee){.is_member = false};
    advance(barrier);
}

static void updated(void *state)
{
    struct barrier *barrier = state;
    barrier->is_updating = false;
    answer_arrived(barrier, PSIM_SEND);
    advance(barrier);
}

static void timer(void *state)
{
    struct barrier *barrier = state;
    barrier->timer_is_set = false;
    if (call_roll(barrier).waiting == 0) return;
    barrier->server->report_timeout(barrier->server);
    barrier->server->abort_job(barrier->server);
}

static void *create(struct psim_server *server)
{
    const uint32_t count = server->config.trainers;
    struct barrier *barrier = calloc(1, sizeof *barrier + count * sizeof(struct attendee));
    if (!barrier) return NULL;
    barrier->server = server;
    barrier->step = server->config.first_step;
    for (uint32_t t = 0; t < count; t++) barrier->trainers[t].is_member = true;
    return barrier;
}

static const struct psim_barrier_type roll_call = {
    .name = "roll_call",
    .create = create,
    .destroy = free,
    .arrive = arrive,
    .join = join,
    .leave = leave,
    .updated = updated,
    .timer = timer,
};

static const struct psim_barrier_type *const barriers[] = {&roll_call, NULL};

const struct psim_plugin psim_plugin = {.version = PSIM_PLUGIN_VERSION, .barriers = barriers};
