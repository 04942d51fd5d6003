#include "tools/psim/timeout/wait_meter.h"

struct waiter {
    bool is_waiting;
    uint32_t sequence; /* Of its newest chunk, to tell a resend from it. */
    int64_t since_ns;
};

static struct wait_meter *meter_of(struct listener *listener)
{
    return OWNER(listener, struct wait_meter, listener);
}

static void note_wait(struct wait_meter *meter, uint32_t step, int64_t wait_ns)
{
    meter->longest_ns[step % 2] = MAX(meter->longest_ns[step % 2], wait_ns);
}

static void end_wait(struct wait_meter *meter, struct waiter *waiter, const struct observation *end)
{
    if (waiter->is_waiting) note_wait(meter, end->step, end->time_ns - waiter->since_ns);
    waiter->is_waiting = false;
}

static void end_step(struct wait_meter *meter, uint32_t step)
{
    meter->take(meter, meter->longest_ns[step % 2]);
    meter->step = step;
    meter->longest_ns[step % 2] = 0;
    meter->updated[step % 2] = 0;
}

static void watch_barrier(struct listener *listener, const struct barrier_round *round)
{
    note_wait(meter_of(listener), round->step, round->ended_ns - round->first_arrival_ns);
    if (round->phase == PSIM_FETCH) end_step(meter_of(listener), round->step);
}

static void watch_bound(struct listener *listener, const struct observation *observation)
{
    struct wait_meter *meter = meter_of(listener);
    struct waiter *first = meter->waiters;
    if (observation->step <= meter->step) return;
    if (observation->kind == OBS_ADMITTED) {
        end_wait(meter, first, observation);
        end_step(meter, observation->step);
    } else if (!first->is_waiting) {
        *first = (struct waiter){.is_waiting = true, .since_ns = observation->time_ns};
    }
}

static void watch_ring(struct listener *listener, const struct observation *observation)
{
    struct wait_meter *meter = meter_of(listener);
    if (observation->node >= meter->trainers) return;
    struct waiter *waiter = &meter->waiters[observation->node];
    if (observation->kind == OBS_UPDATED) {
        end_wait(meter, waiter, observation);
        if (++meter->updated[observation->step % 2] == meter->trainers)
            end_step(meter, observation->step);
    } else if (observation->message_type == message_type_of(MESSAGE_CHUNK, false) &&
               observation->sequence > waiter->sequence) {
        end_wait(meter, waiter, observation);
        *waiter = (struct waiter){true, observation->sequence, observation->time_ns};
    }
}

bool wait_meter_run(struct wait_meter *meter, const struct plan *plan)
{
    static const struct listener listeners[] = {
        [COUPLING_BARRIER] = {.round = watch_barrier},
        [COUPLING_BOUND] = {OBS_BIT(OBS_PARKED) | OBS_BIT(OBS_ADMITTED), watch_bound},
        [COUPLING_RING] = {OBS_BIT(OBS_SENT) | OBS_BIT(OBS_UPDATED), watch_ring}};
    meter->listener = listeners[plan->job->mode->coupling];
    plan->job->ring_form = RING_HOP_BY_HOP; /* The waits are those of single hops. */
    meter->trainers = plan->job->cluster.trainers;
    meter->waiters = NEW_ARRAY(struct waiter, meter->trainers);
    struct run *run =
        run_plan(plan, &(struct run_options){.ranks = RANKS_ALONE,
                                             .listeners = &meter->listener,
                                             .traces_messages = job_has_ring(plan->job)});
    const bool has_completed = run->observer->verdict.outcome == OUTCOME_COMPLETED;
    run_destroy(run);
    free(meter->waiters);
    return has_completed;
}
