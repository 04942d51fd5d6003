/* async and ssp: pull, compute, push, each awaited. In ssp, server:0 holds the pull back. */
#include "src/ps/server/server.h"
#include "src/ps/trainer/computation.h"

struct async {
    struct exchange exchange;
    struct computation computation;
};

static void pull_or_finish(struct exchange *exchange);

static void computed(struct computation *computation)
{
    exchange_push(&OWNER(computation, struct async, computation)->exchange, &computation->result,
                  pull_or_finish);
}

static void pulled(struct exchange *exchange)
{
    struct trainer *trainer = exchange->trainer;
    /* The other shards answered before the wait, so their values are too old for the bound. */
    if (exchange->status == STATUS_LATE && trainer->node.job->cluster.servers > 1)
        pull_or_finish(exchange);
    else
        computation_start(&OWNER(exchange, struct async, exchange)->computation, trainer->step + 1,
                          parameters_pulled(exchange), computed);
}

static void pull_or_finish(struct exchange *exchange)
{
    struct trainer *trainer = exchange->trainer;
    if (trainer->step >= trainer->last_step)
        trainer_finish(trainer);
    else
        exchange_pull(exchange, computation_pull(trainer, trainer->step + 1, 1), pulled);
}

static void resume(struct trainer *trainer, void *state, uint32_t step, uint32_t version)
{
    (void)step, (void)version;
    struct async *async = state;
    async->exchange.trainer = async->computation.trainer = trainer;
    pull_or_finish(&async->exchange);
}

static void stop(void *state)
{
    struct async *async = state;
    exchange_free(&async->exchange);
    payload_release(async->computation.result.values);
}

const struct trainer_mode async_trainer = {
    .size = sizeof(struct async), .resume = resume, .stop = stop};

static uint32_t steps_per_push(const struct job *job)
{
    if (job->communicator.enabled) return job->communicator.max_merge;
    return job->runtime == RUNTIME_PADDLE2 ? PADDLE_MERGE : 1;
}

const struct mode async_mode = {
    .name = "async",
    .trainer = &async_trainer,
    .queued_trainer = &queued_trainer,
    .paddle_trainer = &paddle_async_trainer,
    .server = &async_server,
    .steps_per_push = steps_per_push,
    .bytes_per_trainer = 800,
    .parameter_copies_per_trainer = 2,
};

const struct mode ssp_mode = {
    .name = "ssp",
    .trainer = &async_trainer,
    .server = &async_server,
    .coupling = COUPLING_BOUND,
    .bytes_per_trainer = 800,
    .parameter_copies_per_trainer = 2,
};
