/* half_async: each of a trainer's threads takes a step, they meet, their mean gradient is pushed,
 * and one pull follows. Trainers do not wait for each other. */
#include "src/model/payload_sum.h"
#include "src/ps/server/server.h"
#include "src/ps/trainer/communicator.h"
#include "src/ps/trainer/computation.h"

struct half_async {
    struct exchange exchange;
    struct communicator_owner owner;
    struct communicator *communicator; /* NULL to push directly. */
    struct computation *threads;
    uint32_t round_size; /* Fewer than the threads when the data runs out. */
    uint32_t computing;
};

static void pull_or_finish(struct exchange *exchange);

static void computed(struct computation *computation)
{
    struct half_async *half = (struct half_async *)computation->trainer->state;
    if (--half->computing > 0) return;
    struct gradient mean = {0};
    struct payload **values = NEW_UNSET(struct payload *, half->round_size);
    for (uint32_t i = 0; i < half->round_size; i++) {
        gradient_include(&mean, &half->threads[i].result);
        values[i] = half->threads[i].result.values;
    }
    mean.values = payload_mean(values, half->round_size);
    free(values);
    if (half->communicator)
        communicator_put(half->communicator, &mean);
    else
        exchange_push(&half->exchange, &mean, pull_or_finish);
    payload_release(mean.values);
}

static void accepted(struct communicator_owner *owner)
{
    communicator_flush(OWNER(owner, struct half_async, owner)->communicator);
}

static void flushed(struct communicator_owner *owner)
{
    pull_or_finish(&OWNER(owner, struct half_async, owner)->exchange);
}

static void pulled(struct exchange *exchange)
{
    struct half_async *half = OWNER(exchange, struct half_async, exchange);
    half->computing = half->round_size;
    for (uint32_t i = 0; i < half->round_size; i++)
        computation_start(&half->threads[i], exchange->trainer->step + 1,
                          parameters_pulled(exchange), computed);
}

static void pull_or_finish(struct exchange *exchange)
{
    struct half_async *half = OWNER(exchange, struct half_async, exchange);
    struct trainer *trainer = exchange->trainer;
    if (trainer->step >= trainer->last_step) {
        trainer_finish(trainer);
        return;
    }
    half->round_size = MIN(trainer->node.job->threads, trainer->last_step - trainer->step);
    exchange_pull(exchange, computation_pull(trainer, trainer->step + 1, half->round_size), pulled);
}

static void resume(struct trainer *trainer, void *state, uint32_t step, uint32_t version)
{
    (void)step, (void)version;
    const struct job *job = trainer->node.job;
    struct half_async *half = state;
    half->exchange.trainer = trainer;
    half->owner = (struct communicator_owner){.accepted = accepted, .flushed = flushed};
    if (job->communicator.enabled) half->communicator = communicator_create(trainer, &half->owner);
    half->threads = NEW_ARRAY(struct computation, job->threads);
    for (uint32_t i = 0; i < job->threads; i++) half->threads[i].trainer = trainer;
    pull_or_finish(&half->exchange);
}

static void stop(void *state)
{
    struct half_async *half = state;
    for (uint32_t i = 0; i < half->exchange.trainer->node.job->threads; i++)
        payload_release(half->threads[i].result.values);
    free(half->threads);
    communicator_destroy(half->communicator);
    exchange_free(&half->exchange);
}

static const struct trainer_mode half_async_trainer = {
    .size = sizeof(struct half_async), .resume = resume, .stop = stop};

static uint32_t steps_per_push(const struct job *job)
{
    return job->threads;
}

const struct mode half_async_mode = {
    .name = "half_async",
    .trainer = &half_async_trainer,
    .queued_trainer = &half_async_trainer,
    .server = &async_server,
    .always_has_threads = true,
    .steps_per_push = steps_per_push,
    .bytes_per_trainer = 800,
    .parameter_copies_per_trainer = 2,
};
