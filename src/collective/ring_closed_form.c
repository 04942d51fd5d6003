/* A step of a ring that nothing can disturb, in two calls for each trainer, not 2(N - 1).
 *
 * Each trainer makes the first hop with an empty chunk. No later wait is longer than the longest
 * of these, so a timeout comes when it would have. It also tells trainer:0 when it began.
 *
 * From those times trainer:0 works out when each trainer's last hop would end if chunks had no
 * size. Its reply stands for the chunks, and so adds the time that a link takes to carry them. */
#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/collective/ring.h"

#include <string.h>

enum { SAMPLE_MEMBERS = 128 };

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

/* With H hops of latency L, trainer i ends at the latest of s(j) + d L over all trainers j. Here
 * s(j) is when j began, and d is the most hops, up to H, that lead from j to i. */
static void end_by_formula(const struct node *node, const int64_t *began_ns, int64_t *ends_ns)
{
    const uint32_t size = node->job->cluster.trainers;
    ASSERT(size > 1);
    const uint32_t hops = job_ring_hops(node->job, size);
    const int64_t latency_ns = node->host->draw_latency(node->host);
    for (uint32_t i = 0; i < size; i++)
        ends_ns[(i + hops) % size] = began_ns[i] + hops * latency_ns;
    /* The same chunk passed the trainer before one hop earlier. Twice round reaches them all. */
    for (uint32_t i = 2 * size; i-- > 0;)
        ends_ns[i % size] = MAX(ends_ns[i % size], ends_ns[(i + 1) % size] - latency_ns);
}

/* Random hops have no formula, but a long run of them takes a time in proportion to its length. So
 * the hops of a smaller ring are drawn, and each is stretched to stand for several. */
static void end_by_sample(const struct node *node, const int64_t *began_ns, int64_t *ends_ns)
{
    const uint64_t size = node->job->cluster.trainers;
    const uint32_t members = (uint32_t)MIN(size, SAMPLE_MEMBERS);
    const double stretch = (double)(size - 1) / (members - 1);
    int64_t sends_ns[SAMPLE_MEMBERS] = {0};
    for (uint64_t i = 0; i < size; i++)
        sends_ns[i * members / size] = MAX(sends_ns[i * members / size], began_ns[i]);
    for (uint32_t hop = job_ring_hops(node->job, members); hop > 0; hop--) {
        int64_t left_sent_ns = sends_ns[members - 1];
        for (uint32_t m = 0; m < members; m++) {
            const double latency_ns = stretch * (double)node->host->draw_latency(node->host);
            const int64_t comes_ns = left_sent_ns + (int64_t)latency_ns;
            left_sent_ns = sends_ns[m];
            sends_ns[m] = MAX(sends_ns[m], comes_ns);
        }
    }
    for (uint64_t i = 0; i < size; i++) ends_ns[i] = sends_ns[i * members / size];
}

/* For each trainer, how long it still waits once a reply that leaves now has come. */
static struct payload *remaining_waits(const struct ring *ring)
{
    const struct node *node = &ring_trainer(ring)->node;
    const uint32_t size = node->job->cluster.trainers;
    int64_t *began_ns = NEW_ARRAY(int64_t, size);
    for (size_t i = 0; i < size; i++) {
        const struct message *request = &ring->announced.items[i];
        began_ns[request->from] = (int64_t)payload_ids(request->payload)[0];
    }
    struct payload *waits = payload_new((struct payload_shape){.ids = size});
    int64_t *times_ns = (int64_t *)payload_ids(waits);
    (node->job->ring_form == RING_BY_FORMULA ? end_by_formula : end_by_sample)(node, began_ns,
                                                                               times_ns);
    free(began_ns);
    const int64_t replied_ns = node->host->now_ns + node->host->draw_latency(node->host);
    for (uint32_t i = 0; i < size; i++) times_ns[i] = MAX(0, times_ns[i] - replied_ns);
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
        ASSERT(reply.step == request->step);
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
