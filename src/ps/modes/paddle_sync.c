/* A sync trainer of Paddle 2: compute, push and flush, a barrier at every server, pull, and the
 * barriers again. It counts its own steps, and takes whatever a pull gives it. */
#include "src/base/duration.h"
#include "src/ps/trainer/computation.h"

struct paddle_sync {
    struct exchange exchange;
    struct computation computation;
    int64_t pushed_ns;
    int64_t flushed_ns; /* NEVER unless the flush sleeps. */
};

static struct paddle_sync *from_exchange(struct exchange *exchange)
{
    return OWNER(exchange, struct paddle_sync, exchange);
}

static void meet(struct exchange *exchange, enum message_kind barrier, exchange_done *then)
{
    const struct job *job = exchange->trainer->node.job;
    for (uint32_t server = 0; server < job->cluster.servers; server++)
        exchange_call(exchange,
                      &(struct message){
                          .kind = (uint8_t)barrier, .to = server, .step = exchange->trainer->step},
                      &job->barrier.rpc, then);
}

static void pull(struct exchange *exchange, exchange_done *then)
{
    struct trainer *trainer = exchange->trainer;
    exchange_pull(exchange, computation_pull(trainer, trainer->step + 1, 1), then);
}

/* The flush sleeps first, and then looks whether the push has been answered. */
static void pushed(struct exchange *exchange)
{
    struct paddle_sync *sync = from_exchange(exchange);
    struct host *host = exchange->trainer->node.host;
    const int64_t sleeps = (host->now_ns - sync->pushed_ns) / PADDLE_FLUSH_NS + 1;
    sync->flushed_ns = time_add(sync->pushed_ns, sleeps * PADDLE_FLUSH_NS);
    host->wake_by(host, sync->flushed_ns);
    OBSERVE(host, OBS_WORKING, .work = DURATION_SLEEP, .until_ns = sync->flushed_ns);
}

static void computed(struct computation *computation)
{
    struct paddle_sync *sync = OWNER(computation, struct paddle_sync, computation);
    sync->pushed_ns = computation->trainer->node.host->now_ns;
    exchange_push(&sync->exchange, &computation->result, pushed);
}

static void begin_step(struct exchange *exchange)
{
    struct trainer *trainer = exchange->trainer;
    if (trainer->step >= trainer->last_step)
        trainer_finish(trainer);
    else
        computation_start(&from_exchange(exchange)->computation, trainer->step + 1,
                          parameters_pulled(exchange), computed);
}

static void pulled(struct exchange *exchange)
{
    meet(exchange, MESSAGE_FETCH_BARRIER, begin_step);
}

static void released(struct exchange *exchange)
{
    pull(exchange, pulled);
}

static void wake(struct trainer *trainer, void *state)
{
    struct paddle_sync *sync = state;
    if (trainer->node.host->now_ns < sync->flushed_ns) {
        trainer->node.host->wake_by(trainer->node.host, sync->flushed_ns);
        return;
    }
    sync->flushed_ns = NEVER;
    meet(&sync->exchange, MESSAGE_SEND_BARRIER, released);
}

static void resume(struct trainer *trainer, void *state, uint32_t step, uint32_t version)
{
    (void)step, (void)version;
    struct paddle_sync *sync = state;
    sync->exchange.trainer = sync->computation.trainer = trainer;
    sync->flushed_ns = NEVER;
    pull(&sync->exchange, begin_step);
}

static void stop(void *state)
{
    struct paddle_sync *sync = state;
    exchange_free(&sync->exchange);
    payload_release(sync->computation.result.values);
}

const struct trainer_mode paddle_sync_trainer = {
    .size = sizeof(struct paddle_sync), .resume = resume, .stop = stop, .wake = wake};
