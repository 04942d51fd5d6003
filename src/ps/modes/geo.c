/* geo: a trainer optimizes its own copy, and every k_steps exchanges differences with the servers,
 * for the dense values and the rows it has touched. With N trainers, as in Paddle:
 *
 *     push  delta = (local - base) / N;      base += delta
 *     pull  local += server - base;          base = server */
#include "src/model/payload_sum.h"
#include "src/ps/server/server.h"
#include "src/ps/table/shard.h"
#include "src/ps/trainer/computation.h"

#include <string.h>

struct geo {
    struct exchange exchange;
    struct computation computation;
    struct shard *local;
    struct shard *base;
    struct gradient unsent; /* The steps since the last exchange. */
    struct payload *kept;   /* During an exchange: local - base, less the delta. */
};

static void next_step(struct geo *geo);

static void pulled(struct exchange *exchange)
{
    struct geo *geo = OWNER(exchange, struct geo, exchange);
    struct payload *terms[] = {exchange->values, geo->kept};
    struct payload *local = payload_weighted_sum(terms, (const float[]){1, 1}, geo->kept ? 2 : 1);
    shard_assign(geo->local, local);
    shard_assign(geo->base, exchange->values);
    payload_release(local);
    payload_release(shard_export(geo->local)); /* From here, no row counts as touched. */
    next_step(geo);
}

static void pushed(struct exchange *exchange)
{
    struct geo *geo = OWNER(exchange, struct geo, exchange);
    if (exchange->trainer->step >= exchange->trainer->last_step) {
        trainer_finish(exchange->trainer);
        return;
    }
    struct payload *ids = NULL;
    if (geo->kept && geo->kept->shape.ids > 0) {
        ids = payload_new((struct payload_shape){.ids = geo->kept->shape.ids});
        memcpy(payload_ids(ids), payload_ids(geo->kept), ids->shape.ids * sizeof(uint64_t));
    }
    exchange_pull(exchange, (struct pull){.ids = ids}, pulled);
}

static void push_delta(struct geo *geo)
{
    const float share = 1 / (float)geo->exchange.trainer->node.job->cluster.trainers;
    struct payload *terms[2] = {shard_export(geo->local)};
    terms[1] = shard_read(geo->base, terms[0], true);
    struct payload *moved = payload_weighted_sum(terms, (const float[]){1, -1}, 2);
    geo->unsent.values = payload_weighted_sum(&moved, &share, 1);
    payload_replace(&geo->kept, payload_weighted_sum(&moved, (const float[]){1 - share}, 1));
    exchange_push(&geo->exchange, &geo->unsent, pushed);
    payload_release(geo->unsent.values);
    geo->unsent = (struct gradient){0};
    payload_release(moved);
    payload_release(terms[0]);
    payload_release(terms[1]);
}

static void computed(struct computation *computation)
{
    struct geo *geo = OWNER(computation, struct geo, computation);
    /* Values that are no longer finite reach a server with the next delta, and end the run. */
    shard_descend(geo->local, computation->result.values, ALL_VARIABLES);
    gradient_include(&geo->unsent, &computation->result);
    next_step(geo);
}

static void next_step(struct geo *geo)
{
    struct trainer *trainer = geo->exchange.trainer;
    const bool is_done = trainer->step >= trainer->last_step;
    if (geo->unsent.count >= (is_done ? 1 : trainer->node.job->k_steps)) {
        push_delta(geo);
    } else if (is_done) {
        trainer_finish(trainer);
    } else {
        struct payload *ids = computation_ids(trainer, trainer->step + 1, 1);
        struct payload *values = shard_read(geo->local, ids, true);
        computation_start(&geo->computation, trainer->step + 1,
                          (struct parameters){values, values, geo->exchange.version}, computed);
        payload_release(values);
        payload_release(ids);
    }
}

static void resume(struct trainer *trainer, void *state, uint32_t step, uint32_t version)
{
    (void)step, (void)version;
    const struct job *job = trainer->node.job;
    struct geo *geo = state;
    geo->exchange.trainer = geo->computation.trainer = trainer;
    geo->local = shard_create(&job->whole, 0, &job->optimizer);
    geo->base = shard_clone(geo->local);
    exchange_pull(&geo->exchange, (struct pull){0}, pulled);
}

/* The steps since the last exchange are still pushed. */
static void leave(struct trainer *trainer, void *state)
{
    struct geo *geo = state;
    if (!geo->computation.then) return;
    rpc_cancel_all(&trainer->rpc);
    computation_cancel(&geo->computation);
    next_step(geo);
}

static void stop(void *state)
{
    struct geo *geo = state;
    exchange_free(&geo->exchange);
    payload_release(geo->computation.result.values);
    payload_release(geo->kept);
    shard_destroy(geo->local);
    shard_destroy(geo->base);
}

static const struct trainer_mode geo_trainer = {
    .size = sizeof(struct geo), .resume = resume, .stop = stop, .leave = leave};

static uint32_t steps_per_push(const struct job *job)
{
    return job->k_steps;
}

const struct mode geo_mode = {
    .name = "geo",
    .trainer = &geo_trainer,
    .server = &async_server,
    .trainers_optimize = true,
    .steps_per_push = steps_per_push,
    .bytes_per_trainer = 2000,
    .parameter_copies_per_trainer = 4,
};
