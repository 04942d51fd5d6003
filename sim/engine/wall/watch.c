/* MPI tells nobody that a rank has died or frozen, so silence has to. Rank 0 watches all the
 * others, and they watch rank 0. */
#include "sim/engine/wall/loop.h"

#include <unistd.h>

/* When a rank dies, mpirun sends the others SIGTERM, and SIGKILL a second later. A rank that is
 * asked to stop must therefore give up on a silent one soon, or there is no time to say so. */
static const int64_t PATIENCE_WHEN_STOPPING_NS = 600 * MILLISECOND;

enum { SECONDS_FOR_THE_RECORD = 30, RANGES_SHOWN = 4 };

static void announce_loss(const struct loop *loop, uint32_t rank, int64_t silence_ns)
{
    const struct cluster *cluster = &loop->world->plan->job.cluster;
    struct node_set hosted = {0};
    for (uint32_t node = rank; node < cluster_size(cluster); node += loop->run->ranks.count)
        node_set_append(&hosted, node);
    char *names = hosted.count ? node_set_print(&hosted, cluster, RANGES_SHOWN) : NULL;
    fprintf(stderr,
            "psim: rank %u (%s) has died or frozen: silent for %s (see [run] rank_timeout)\n", rank,
            names ? names : "no nodes", label_duration(silence_ns).text);
    free(names);
    node_set_free(&hosted);
}

static int64_t patience(const struct loop *loop, bool is_stopping)
{
    const int64_t timeout_ns = loop->world->plan->scenario->rank_timeout_ns;
    return is_stopping ? MIN(timeout_ns, PATIENCE_WHEN_STOPPING_NS) : timeout_ns;
}

static void show_life(struct loop *loop, uint32_t rank)
{
    if (loop->call.stage != STAGE_OVER)
        courier_send(loop->courier, &(struct letter){LETTER_ALIVE, rank});
}

static void watch_as_chair(struct loop *loop)
{
    const int64_t patience_ns = patience(loop, chair_wants_stop(loop->chair));
    for (uint32_t rank = 1; rank < loop->run->ranks.count; rank++) {
        if (chair_is_without(loop->chair, rank)) continue;
        show_life(loop, rank);
        if (!chair_awaits(loop->chair, rank)) continue;
        const int64_t silence_ns = courier_count_silence(loop->courier, rank);
        if (silence_ns < patience_ns) continue;
        announce_loss(loop, rank, silence_ns);
        courier_send(loop->courier, &(struct letter){LETTER_DESERTION, rank});
        chair_lose(loop->chair, rank);
    }
}

/* Rank 1 speaks for all, and the others wait longer, in case it is gone too. When one exits, mpirun
 * wakes a frozen rank 0 before it ends the job, which leaves time to finish the record. */
static void watch_chair(struct loop *loop)
{
    const bool is_deputy = loop->run->ranks.rank == 1;
    const int64_t silence_ns = courier_count_silence(loop->courier, 0);
    const int64_t counted_ns = is_deputy ? silence_ns : silence_ns / 3;
    show_life(loop, 0);
    if (!loop->has_warned && counted_ns >= patience(loop, is_deputy && loop->wants_stop)) {
        announce_loss(loop, 0, silence_ns);
        loop->has_warned = true;
    }
    if (counted_ns < patience(loop, false)) return;
    courier_send(loop->courier, &(struct letter){LETTER_DESERTION, 0});
    courier_flush(loop->courier);
    _Exit(EXIT_ENVIRONMENT);
}

void watch_others(struct loop *loop)
{
    if (loop->chair)
        watch_as_chair(loop);
    else
        watch_chair(loop);
}

/* MPI cannot be shut down without the lost rank, and mpirun kills every rank as soon as one exits
 * without doing that. So rank 0 must be the first. */
void watch_await_end(void)
{
    for (unsigned left = SECONDS_FOR_THE_RECORD; left > 0;) left = sleep(left);
    _Exit(EXIT_ENVIRONMENT);
}
