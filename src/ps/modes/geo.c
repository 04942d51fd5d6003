/* geo: a trainer optimizes its own copy, and every k_steps exchanges differences with the servers,
 * while it goes on computing. It pushes the dense values and the rows that it has touched, and
 * pulls every row that any trainer has changed. With N trainers, as in Paddle:
 *
 *     push  delta = (local - base) / N;      base += delta
 *     pull  local += server - base;          base = server */
#include "src/model/payload_sum.h"
#include "src/ps/server/server.h"
#include "src/ps/table/shard.h"
#include "src/ps/trainer/computation.h"

struct geo {
    struct exchange exchange;
    struct computation computation;
    struct shard *local;
    struct shard *base;
    struct gradient unsent;  /* The steps since the last push. */
    struct payload *touched; /* Their rows. */
    uint32_t version;        /* server:0's, at the last pull. */
    uint32_t unseen;         /* The first version of any server that it may not have seen. */
    struct step_span sent;   /* The steps of the last push. */
};

static void next_step(struct geo *geo);

static struct payload *difference(struct payload *a, struct payload *b, float share)
{
    return payload_weighted_sum((struct payload *[]){a, b}, (const float[]){share, -share}, 2);
}

static void exchanged(struct exchange *exchange)
{
    struct geo *geo = OWNER(exchange, struct geo, exchange);
    exchange->in_background = true;
    if (!geo->computation.then) next_step(geo);
}

static void pulled(struct exchange *exchange)
{
    struct geo *geo = OWNER(exchange, struct geo, exchange);
    if (!exchange->has_failed) {
        struct payload *base = shard_read(geo->base, exchange->values, true);
        struct payload *news = difference(exchange->values, base, 1);
        shard_add(geo->local, news);
        shard_assign(geo->base, exchange->values);
        payload_release(news);
        payload_release(base);
        geo->version = exchange->version;
        geo->unseen = exchange->oldest_version + 1;
    }
    exchanged(exchange);
}

static void pull(struct exchange *exchange)
{
    const struct geo *geo = OWNER(exchange, struct geo, exchange);
    /* Of a pretended table, what has changed is taken to be one such push by every trainer. */
    const uint64_t steps =
        (uint64_t)geo->sent.count * exchange->trainer->node.job->cluster.trainers;
    exchange_pull(exchange,
                  (struct pull){.steps = {geo->sent.last, (uint32_t)MIN(steps, UINT32_MAX)},
                                .version = geo->unseen,
                                .scope = PULL_CHANGED},
                  pulled);
}

static void push_delta(struct geo *geo, exchange_done *then)
{
    const float share = 1 / (float)geo->exchange.trainer->node.job->cluster.trainers;
    struct payload *local = shard_read(geo->local, geo->touched, true);
    struct payload *base = shard_read(geo->base, geo->touched, true);
    geo->unsent.values = difference(local, base, share);
    shard_add(geo->base, geo->unsent.values);
    geo->sent = (struct step_span){geo->unsent.step, geo->unsent.count};
    exchange_push(&geo->exchange, &geo->unsent, then);
    payload_release(geo->unsent.values);
    geo->unsent = (struct gradient){0};
    payload_replace(&geo->touched, NULL);
    payload_release(local);
    payload_release(base);
}

static void computed(struct computation *computation)
{
    struct geo *geo = OWNER(computation, struct geo, computation);
    struct payload *gradient = computation->result.values;
    shard_follow_schedule(geo->local, geo->version);
    /* Values that are no longer finite reach a server with the next delta, and end the run. */
    shard_descend(geo->local, gradient, ALL_VARIABLES);
    if (gradient && gradient->shape.ids > 0)
        payload_replace(&geo->touched, payload_union((struct payload *[]){gradient, geo->touched},
                                                     geo->touched ? 2 : 1, 0));
    gradient_include(&geo->unsent, &computation->result);
    next_step(geo);
}

static void next_step(struct geo *geo)
{
    struct trainer *trainer = geo->exchange.trainer;
    const struct job *job = trainer->node.job;
    const bool is_done = trainer->step >= trainer->last_step;
    const bool must_push =
        geo->unsent.count >= (is_done ? 1 : job->k_steps) && !job_trains_alone(job);
    const bool is_busy = geo->exchange.awaited > 0;
    if (must_push && !is_busy) push_delta(geo, is_done ? exchanged : pull);
    if (is_done ? geo->exchange.awaited > 0 : must_push && is_busy) {
        trainer_note_blocked(trainer, rpc_oldest(&trainer->rpc, &geo->exchange)->to);
    } else if (is_done) {
        trainer_finish(trainer);
    } else {
        struct payload *ids = computation_ids(trainer, trainer->step + 1, 1);
        struct payload *values = shard_read(geo->local, ids, true);
        computation_start(&geo->computation, trainer->step + 1,
                          (struct parameters){values, values, geo->version}, computed);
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
    pull(&geo->exchange);
}

/* The steps since the last push are still pushed. A step that is out with a heter is finished. */
static void leave(struct trainer *trainer, void *state)
{
    struct geo *geo = state;
    if (!geo->computation.then || trainer->node.job->cluster.heters > 0) return;
    computation_cancel(&geo->computation);
    next_step(geo);
}

static void stop(void *state)
{
    struct geo *geo = state;
    exchange_free(&geo->exchange);
    payload_release(geo->computation.result.values);
    payload_release(geo->touched);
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
