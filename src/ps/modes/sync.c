/* sync: compute, push, send barrier, pull, fetch barrier. Steps are the job's: a trainer always
 * goes on at the version it has pulled, plus one, and so skips what it has missed. */
#include "src/ps/server/server.h"
#include "src/ps/trainer/computation.h"

struct sync {
    struct exchange exchange;
    struct computation computation;
    uint32_t decided;    /* The newest step known to have been applied, or to be about to. */
    uint32_t asked_for;  /* The version that the last pull expected. */
    uint32_t rejections; /* At the current barrier. */
    uint8_t barrier;     /* Its message kind. */
    bool owes_fetch;
};

static void pull(struct sync *sync);
static void arrive(struct sync *sync);

static struct sync *from_exchange(struct exchange *exchange)
{
    return OWNER(exchange, struct sync, exchange);
}

static void meet(struct sync *sync, enum message_kind barrier)
{
    sync->barrier = (uint8_t)barrier;
    sync->rejections = 0;
    arrive(sync);
}

static void pushed(struct exchange *exchange)
{
    meet(from_exchange(exchange), MESSAGE_SEND_BARRIER);
}

static void computed(struct computation *computation)
{
    struct exchange *exchange = &OWNER(computation, struct sync, computation)->exchange;
    exchange_push(exchange, &computation->result, pushed);
    /* A server that shares the parameters with nobody can update them in place. */
    payload_replace(&exchange->values, NULL);
    payload_replace(&computation->result.values, NULL);
}

static void begin_step(struct sync *sync)
{
    struct exchange *exchange = &sync->exchange;
    if (exchange->version < sync->decided)
        pull(sync);
    else if (exchange->version >= exchange->trainer->last_step)
        trainer_finish(exchange->trainer);
    else
        computation_start(&sync->computation, exchange->version + 1, parameters_pulled(exchange),
                          computed);
}

static void pulled(struct exchange *exchange)
{
    struct sync *sync = from_exchange(exchange);
    /* The sparse rows were chosen for the step after the one expected. */
    const bool has_wrong_rows =
        exchange->trainer->node.job->model->embedding > 0 && exchange->version != sync->asked_for;
    sync->decided = MAX(sync->decided, exchange->newest_version);
    if (exchange->oldest_version != exchange->newest_version || has_wrong_rows)
        pull(sync);
    else if (sync->owes_fetch)
        meet(sync, MESSAGE_FETCH_BARRIER);
    else
        begin_step(sync);
}

static void pull(struct sync *sync)
{
    sync->asked_for = sync->decided;
    struct pull wanted = computation_pull(sync->exchange.trainer, sync->decided + 1, 1);
    wanted.version = sync->decided;
    exchange_pull(&sync->exchange, wanted, pulled);
}

static void barrier_answered(struct exchange *exchange)
{
    struct sync *sync = from_exchange(exchange);
    struct trainer *trainer = exchange->trainer;
    if (exchange->status == STATUS_INVALID) {
        if (sync->rejections++ < trainer->node.job->barrier.retries)
            arrive(sync);
        else
            trainer_give_up(trainer, &(struct message){.from = COORDINATOR,
                                                       .kind = sync->barrier,
                                                       .step = trainer->step,
                                                       .status = STATUS_INVALID});
    } else if (sync->barrier == MESSAGE_SEND_BARRIER) {
        sync->owes_fetch = exchange->status == STATUS_OK;
        sync->decided = MAX(sync->decided, trainer->step);
        pull(sync);
    } else {
        sync->owes_fetch = false;
        begin_step(sync);
    }
}

static void arrive(struct sync *sync)
{
    struct trainer *trainer = sync->exchange.trainer;
    struct message request = {.kind = sync->barrier, .to = COORDINATOR, .step = trainer->step};
    exchange_call(&sync->exchange, &request, &trainer->node.job->barrier.rpc, barrier_answered);
}

static void resume(struct trainer *trainer, void *state, uint32_t step, uint32_t version)
{
    (void)step;
    struct sync *sync = state;
    sync->exchange.trainer = sync->computation.trainer = trainer;
    sync->decided = version;
    pull(sync);
}

static void request(struct trainer *trainer, void *state, const struct message *command)
{
    struct sync *sync = state;
    if (command->operation != COMMAND_CANCEL || command->step <= sync->decided) return;
    sync->decided = command->step;
    if (!sync->computation.then || command->step < trainer->step) return;
    rpc_cancel_all(&trainer->rpc);
    computation_cancel(&sync->computation);
    pull(sync);
}

static void stop(void *state)
{
    exchange_free(&((struct sync *)state)->exchange);
}

static const struct trainer_mode sync_trainer = {
    .size = sizeof(struct sync), .resume = resume, .stop = stop, .request = request};

const struct mode sync_mode = {
    .name = "sync",
    .trainer = &sync_trainer,
    .server = &sync_server,
    .paddle_trainer = &paddle_sync_trainer,
    .paddle_server = &paddle_sync_server,
    .coupling = COUPLING_BARRIER,
    .bytes_per_trainer = 800,
    .parameter_copies_per_trainer = 1,
};
