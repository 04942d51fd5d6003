/* An async trainer of Paddle 2, under train_from_dataset. Its client sums PADDLE_MERGE gradients
 * into a push, whatever the communicator's flags say, and sends it in the background. It awaits a
 * pull only for sparse rows. So a trainer that is cut off goes on at full speed, for a while. */
#include "src/model/payload_sum.h"
#include "src/ps/trainer/computation.h"

struct paddle_async {
    struct exchange pull;
    struct exchange pushes; /* All that are under way. */
    struct computation computation;
    struct gradient unsent;
    bool awaits_pushes;
};

static void next_step(struct paddle_async *async);

static void pushes_answered(struct exchange *exchange)
{
    struct paddle_async *async = OWNER(exchange, struct paddle_async, pushes);
    if (async->awaits_pushes) next_step(async);
}

static void computed(struct computation *computation)
{
    struct paddle_async *async = OWNER(computation, struct paddle_async, computation);
    struct payload *terms[] = {computation->result.values, async->unsent.values};
    payload_replace(&async->unsent.values,
                    terms[1] ? payload_weighted_sum(terms, (const float[]){1, 1}, 2)
                             : payload_retain(terms[0]));
    gradient_include(&async->unsent, &computation->result);
    next_step(async);
}

static void compute(struct exchange *pull)
{
    computation_start(&OWNER(pull, struct paddle_async, pull)->computation, pull->trainer->step + 1,
                      parameters_pulled(pull), computed);
}

static void refreshed(struct exchange *pull)
{
    (void)pull;
}

static void pull_and_compute(struct paddle_async *async, bool is_first)
{
    struct trainer *trainer = async->pull.trainer;
    const struct pull wanted = computation_pull(trainer, trainer->step + 1, 1);
    async->pull.in_background = !is_first && !wanted.ids && !trainer->node.job->layout.pretend_rows;
    if (async->pull.awaited == 0)
        exchange_pull(&async->pull, wanted, async->pull.in_background ? refreshed : compute);
    if (async->pull.in_background) compute(&async->pull);
}

static void next_step(struct paddle_async *async)
{
    struct trainer *trainer = async->pull.trainer;
    const uint32_t servers = trainer->node.job->cluster.servers;
    const bool is_done = trainer->step >= trainer->last_step;
    const bool must_push = async->unsent.count >= (is_done ? 1 : PADDLE_MERGE);
    const bool has_room = async->pushes.awaited < PADDLE_PUSHES_AT_ONCE * servers;
    if (must_push && has_room) {
        exchange_push(&async->pushes, &async->unsent, pushes_answered);
        payload_release(async->unsent.values);
        async->unsent = (struct gradient){0};
    }
    async->awaits_pushes = is_done ? async->pushes.awaited > 0 : must_push && !has_room;
    if (async->awaits_pushes)
        trainer_note_blocked(trainer, rpc_oldest(&trainer->rpc, &async->pushes)->to);
    else if (is_done)
        trainer_finish(trainer);
    else
        pull_and_compute(async, false);
}

static void resume(struct trainer *trainer, void *state, uint32_t step, uint32_t version)
{
    (void)version;
    struct paddle_async *async = state;
    async->pull.trainer = async->pushes.trainer = async->computation.trainer = trainer;
    async->pushes.in_background = true;
    if (step >= trainer->last_step)
        trainer_finish(trainer);
    else
        pull_and_compute(async, true);
}

static void stop(void *state)
{
    struct paddle_async *async = state;
    exchange_free(&async->pull);
    exchange_free(&async->pushes);
    payload_release(async->unsent.values);
    payload_release(async->computation.result.values);
}

const struct trainer_mode paddle_async_trainer = {
    .size = sizeof(struct paddle_async), .resume = resume, .stop = stop};
