/* A step of a ring that nothing can disturb, in two calls for each trainer, not 2(N - 1).
 *
 * Each trainer makes the first hop with an empty chunk. No later wait is longer than the longest
 * of these, so a timeout comes when it would have. It also tells trainer:0 when it began.
 *
 * With H hops of latency L, trainer i ends at the latest of s(j) + d L over all trainers j, plus
 * the time that its link takes to carry H chunks. Here s(j) is when j began, and d is the most
 * hops, up to H, that lead from j to i. trainer:0 works that out, and its reply stands for the
 * chunks. */
#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/collective/ring.h"

#include <string.h>

static const struct rpc_policy WITHOUT_DEADLINE = {NEVER};

static void replied(void *context, const struct message *reply)
{
    struct ring *ring = context;
    struct trainer *trainer = ring_trainer(ring);
    struct host *host = trainer->node.host;
    ASSERT(reply->status == STATUS_OK && reply->step == ring->version + 1);
    ring->ends_ns = time_add(host->now_ns, (int64_t)payload_ids(reply->payload)[ring->place]);
    OBSERVE(host, OBS_BLOCKED, .peer = ring_left_neighbour(ring), .step = trainer->step,
            .until_ns = ring->ends_ns);
    host->wake_by(host, ring->ends_ns);
}

void ring_announce(struct ring *ring)
{
    struct trainer *trainer = ring_trainer(ring);
    struct message request = {.kind = MESSAGE_ALL_HOPS,
                              .step = ring->version + 1,
                              .payload = payload_new((struct payload_shape){.ids = 1})};
    payload_ids(request.payload)[0] = (uint64_t)trainer->node.host->now_ns;
    trainer_call(trainer, &request, &WITHOUT_DEADLINE, replied, ring);
}

/* For each trainer, how long it still waits once a reply that leaves now has come. */
static struct payload *remaining_waits(const struct ring *ring)
{
    const struct node *node = &ring_trainer(ring)->node;
    const uint32_t size = node->job->cluster.trainers;
    const int64_t latency_ns = node->job->ring_latency_ns;
    const uint32_t hops = job_ring_hops(node->job, size);
    struct payload *waits = payload_new((struct payload_shape){.ids = size});
    int64_t *wait_ns = (int64_t *)payload_ids(waits);
    for (size_t i = 0; i < ring->announced.count; i++) {
        const struct message *request = &ring->announced.items[i];
        const int64_t began_ns = (int64_t)payload_ids(request->payload)[0];
        wait_ns[(request->from + hops) % size] =
            began_ns - node->host->now_ns + (hops - 1) * latency_ns;
    }
    /* The same chunk passed the trainer before one hop earlier. Twice round reaches them all. */
    for (uint32_t i = 2 * size; i-- > 0;)
        wait_ns[i % size] = MAX(wait_ns[i % size], wait_ns[(i + 1) % size] - latency_ns);
    return waits;
}

void ring_take_announcement(struct ring *ring, const struct message *request)
{
    const struct node *node = &ring_trainer(ring)->node;
    const uint32_t size = node->job->cluster.trainers;
    ASSERT(ring->place == 0 && ring->announced.count < size);
    payload_retain(request->payload);
    VECTOR_PUSH(ring->announced, *request);
    if (ring->announced.count < size) return;

    struct payload *waits = remaining_waits(ring);
    for (size_t i = 0; i < size; i++) {
        struct message reply = message_reply(&ring->announced.items[i], STATUS_OK);
        ASSERT(reply.step == request->step && (int64_t)payload_ids(waits)[reply.to] >= 0);
        reply.wire_bytes = 2ULL * (size - 1) * layout_shard_bytes(ring->layout, 0);
        reply.payload = waits;
        node->host->send(node->host, &reply);
    }
    payload_release(waits);
    ring_drop_announcements(ring);
}

void ring_drop_announcements(struct ring *ring)
{
    for (size_t i = 0; i < ring->announced.count; i++)
        payload_release(ring->announced.items[i].payload);
    free(ring->announced.items);
    memset(&ring->announced, 0, sizeof ring->announced);
}
