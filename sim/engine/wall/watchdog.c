/* MPI tells nobody that a rank has died or frozen, so silence has to. Rank 0 watches all the
 * others, and they watch rank 0. */
#include "sim/engine/wall/wall_engine.h"

#include <unistd.h>

/* When a rank dies, mpirun sends the others SIGTERM, and SIGKILL a second later. A rank that is
 * asked to stop must therefore give up on a silent one soon, or there is no time to say so. */
static const int64_t PATIENCE_WHEN_STOPPING_NS = 600 * MILLISECOND;

enum { SECONDS_FOR_THE_RECORD = 30, RANGES_SHOWN = 4 };

static void announce_loss(const struct wall_engine *engine, uint32_t rank, int64_t silence_ns)
{
    const struct cluster *cluster = &engine->world->plan->workload.cluster;
    struct node_set hosted = {0};
    for (uint32_t node = rank; node < cluster_size(cluster); node += engine->run->ranks.count)
        node_set_append(&hosted, node);
    char *names = hosted.count ? node_set_print(&hosted, cluster, RANGES_SHOWN) : NULL;
    fprintf(stderr,
            "psim: rank %u (%s) has died or frozen: silent for %s (see [run] rank_timeout)\n", rank,
            names ? names : "no nodes", label_duration(silence_ns).text);
    free(names);
    node_set_free(&hosted);
}

static int64_t patience(const struct wall_engine *engine, bool is_stopping)
{
    const int64_t timeout_ns = engine->world->plan->scenario->rank_timeout_ns;
    return is_stopping ? MIN(timeout_ns, PATIENCE_WHEN_STOPPING_NS) : timeout_ns;
}

static void show_life(struct wall_engine *engine, uint32_t rank)
{
    if (engine->call.stage != STAGE_OVER)
        transport_send(engine->transport, &(struct frame){FRAME_ALIVE, rank});
}

static void watch_as_controller(struct wall_engine *engine)
{
    const int64_t patience_ns = patience(engine, controller_wants_stop(engine->controller));
    for (uint32_t rank = 1; rank < engine->run->ranks.count; rank++) {
        if (controller_is_without(engine->controller, rank)) continue;
        show_life(engine, rank);
        if (!controller_awaits(engine->controller, rank)) continue;
        const int64_t silence_ns = transport_count_silence(engine->transport, rank);
        if (silence_ns < patience_ns) continue;
        announce_loss(engine, rank, silence_ns);
        transport_send(engine->transport, &(struct frame){FRAME_ABANDONMENT, rank});
        controller_lose(engine->controller, rank);
    }
}

/* Rank 1 speaks for all, and the others wait longer, in case it is gone too. When one exits, mpirun
 * wakes a frozen rank 0 before it ends the job, which leaves time to finish the record. */
static void watch_controller(struct wall_engine *engine)
{
    const bool is_deputy = engine->run->ranks.rank == 1;
    const int64_t silence_ns = transport_count_silence(engine->transport, 0);
    const int64_t counted_ns = is_deputy ? silence_ns : silence_ns / 3;
    show_life(engine, 0);
    if (!engine->has_warned && counted_ns >= patience(engine, is_deputy && engine->wants_stop)) {
        announce_loss(engine, 0, silence_ns);
        engine->has_warned = true;
    }
    if (counted_ns < patience(engine, false)) return;
    transport_send(engine->transport, &(struct frame){FRAME_ABANDONMENT, 0});
    transport_flush(engine->transport);
    _Exit(EXIT_ENVIRONMENT);
}

void watchdog_tick(struct wall_engine *engine)
{
    if (engine->controller)
        watch_as_controller(engine);
    else
        watch_controller(engine);
}

/* MPI cannot be shut down without the lost rank, and mpirun kills every rank as soon as one exits
 * without doing that. So rank 0 must be the first. */
void watchdog_await_end(void)
{
    for (unsigned left = SECONDS_FOR_THE_RECORD; left > 0;) left = sleep(left);
    _Exit(EXIT_ENVIRONMENT);
}
