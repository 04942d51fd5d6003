/* The counter barrier of Paddle Fluid, with its weaknesses: arrivals are counted without asking
 * who sent them or for which step, the count must equal its target, and nothing times out. A call
 * returns once it is counted, so trainers do their real waiting in the next request. */
#include "src/base/fatal.h"
#include "src/ps/barrier/barriers.h"

#include <stdlib.h>

struct parked {
    struct psim_arrival arrival; /* The latest copy. */
    uint32_t copies;
};

struct counter {
    struct psim_server *server;
    enum psim_phase phase;
    bool is_updating;
    int64_t live_trainers;
    int64_t count;
    struct parked parked[][2]; /* By trainer and phase: requests that came out of phase. */
};

static void count_parked(struct counter *counter, uint32_t trainer)
{
    struct parked *parked = &counter->parked[trainer][counter->phase];
    if (parked->copies == 0 || counter->is_updating) return;
    ASSERT(parked->arrival.trainer == trainer && parked->arrival.phase == counter->phase);
    counter->count += parked->copies;
    parked->copies = 0;
    counter->server->answer(counter->server, parked->arrival, PSIM_PASS);
}

static void count_all_parked(struct counter *counter)
{
    for (uint32_t t = 0; t < counter->server->config.trainers; t++) count_parked(counter, t);
}

static void open_if_equal(struct counter *counter)
{
    while (!counter->is_updating && counter->live_trainers > 0 &&
           counter->count == counter->live_trainers) {
        counter->server->open(counter->server, counter->phase);
        counter->is_updating = counter->phase == PSIM_SEND;
        counter->phase = counter->phase == PSIM_SEND ? PSIM_FETCH : PSIM_SEND;
        counter->count = 0;
        count_all_parked(counter);
    }
}

static void arrive(void *state, struct psim_arrival arrival)
{
    struct counter *counter = state;
    struct parked *parked = &counter->parked[arrival.trainer][arrival.phase];
    parked->arrival = arrival;
    parked->copies++;
    count_parked(counter, arrival.trainer);
    open_if_equal(counter);
}

static void leave(void *state, uint32_t trainer)
{
    (void)trainer;
    struct counter *counter = state;
    counter->live_trainers--;
    /* Paddle takes it that the leaver has passed the fetch barrier already. */
    if (counter->phase == PSIM_FETCH && !counter->is_updating) counter->count--;
    open_if_equal(counter);
}

static void updated(void *state)
{
    struct counter *counter = state;

    counter->is_updating = false;
    count_all_parked(counter);
    open_if_equal(counter);
}

static void *create(struct psim_server *server)
{
    struct counter *counter =
        calloc(1, sizeof *counter + server->config.trainers * sizeof counter->parked[0]);
    if (!counter) return NULL;
    counter->server = server;
    counter->live_trainers = server->config.trainers;
    return counter;
}

const struct psim_barrier_type paddle_counter_barrier = {
    .name = "paddle_counter",
    .never_resent = true,
    .create = create,
    .destroy = free,
    .arrive = arrive,
    .leave = leave,
    .updated = updated,
};
