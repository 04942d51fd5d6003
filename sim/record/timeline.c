#include "sim/record/timeline.h"

#include "sim/record/overview.h"
#include "src/base/duration.h"

/* A mark keeps one stretch before it and half of one after it; the start and the end, one each. */
enum { STRETCHES = 2 + (3 * TIMELINE_MARKS + 1) / 2, PASSING_SPANS = 1 << 16 };

/* The latest spans. */
struct span_ring {
    struct span *spans;
    size_t size;
    size_t next;
    bool has_wrapped;
};

struct lane {
    VECTOR(struct span_row) kept;
    struct span_ring latest;
    struct overview overview;
    bool is_seen_whole; /* Otherwise its overview lacks the start. */
    size_t to_keep;     /* How many more go straight to `kept`. */
    bool has_gap;       /* Before the next span that is kept. */
};

struct timeline {
    uint32_t nodes;
    size_t stretch;        /* In spans of one lane. */
    uint8_t *lane_numbers; /* Per node, from 1. */
    struct lane *lanes[TIMELINE_LANES];
    uint8_t lane_count;
    struct span_ring passing; /* Of the nodes that have no lane. */
};

static void ring_add(struct span_ring *ring, const struct span *span)
{
    if (ring->next == ring->size) {
        ring->next = 0;
        ring->has_wrapped = true;
    }
    ring->spans[ring->next++] = *span;
}

static size_t ring_count(const struct span_ring *ring)
{
    return ring->has_wrapped ? ring->size : ring->next;
}

static const struct span *ring_at(const struct span_ring *ring, size_t index)
{
    return &ring->spans[ring->has_wrapped ? (ring->next + index) % ring->size : index];
}

static void keep(struct lane *lane, const struct span *span)
{
    VECTOR_PUSH(lane->kept,
                (struct span_row){time_seconds(span->from_ns), time_seconds(span->to_ns),
                                  (int32_t)span->node, span->step, (uint8_t)span->time_category,
                                  lane->has_gap});
    lane->has_gap = false;
}

static void keep_latest(struct lane *lane)
{
    lane->has_gap |= lane->latest.has_wrapped;
    for (size_t i = 0; i < ring_count(&lane->latest); i++) keep(lane, ring_at(&lane->latest, i));
    lane->latest.next = 0;
    lane->latest.has_wrapped = false;
}

OUT_OF_LINE static void lane_add(struct lane *lane, const struct span *span)
{
    overview_add(&lane->overview, span);
    if (lane->to_keep > 0) {
        lane->to_keep--;
        keep(lane, span);
    } else {
        ring_add(&lane->latest, span);
    }
}

void timeline_add(struct timeline *timeline, const struct span *span)
{
    const uint8_t number = timeline->lane_numbers[span->node];
    if (number)
        lane_add(timeline->lanes[number - 1], span);
    else
        ring_add(&timeline->passing, span);
}

void timeline_follow(struct timeline *timeline, uint32_t node, enum lane_reason reason)
{
    static const uint8_t lanes_for[] = {[LANE_SAMPLE] = TIMELINE_LANES,
                                        [LANE_LATE] = TIMELINE_LANES - 32,
                                        [LANE_TROUBLED] = TIMELINE_LANES - 12,
                                        [LANE_DIAGNOSED] = TIMELINE_LANES};
    if (timeline->lane_count >= lanes_for[reason] || timeline->lane_numbers[node]) return;
    struct lane *lane = timeline->lanes[timeline->lane_count++] = NEW(struct lane);
    timeline->lane_numbers[node] = timeline->lane_count;
    lane->latest = (struct span_ring){NEW_UNSET(struct span, timeline->stretch), timeline->stretch};
    lane->has_gap = timeline->passing.has_wrapped;
    lane->is_seen_whole = !lane->has_gap;
    for (size_t i = 0; i < ring_count(&timeline->passing); i++)
        if (ring_at(&timeline->passing, i)->node == node)
            lane_add(lane, ring_at(&timeline->passing, i));
    keep_latest(lane);
    lane->to_keep = timeline->stretch - lane->kept.count;
}

void timeline_mark(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->lane_count; i++) {
        struct lane *lane = timeline->lanes[i];
        keep_latest(lane);
        lane->to_keep = MAX(lane->to_keep, timeline->stretch / 2);
    }
}

struct timeline *timeline_create(const struct cluster *cluster)
{
    static const uint32_t samples[ROLE_COUNT] = {
        [ROLE_SERVER] = 4, [ROLE_TRAINER] = 16, [ROLE_HETER] = 4, [ROLE_STANDBY] = 4};
    struct timeline *timeline = NEW(struct timeline);
    timeline->nodes = cluster_size(cluster);
    timeline->stretch = TIMELINE_SPANS / STRETCHES / MIN(timeline->nodes, TIMELINE_LANES);
    timeline->lane_numbers = NEW_ARRAY(uint8_t, timeline->nodes);
    const bool follows_all = timeline->nodes <= TIMELINE_LANES;
    if (!follows_all)
        timeline->passing =
            (struct span_ring){NEW_UNSET(struct span, PASSING_SPANS), PASSING_SPANS};
    for (enum role role = 0; role < ROLE_COUNT; role++)
        for (uint32_t i = 0; i < cluster_count(cluster, role) && (follows_all || i < samples[role]);
             i++)
            timeline_follow(timeline, cluster_node(cluster, role, i), LANE_SAMPLE);
    return timeline;
}

void timeline_destroy(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->lane_count; i++) {
        free(timeline->lanes[i]->kept.items);
        free(timeline->lanes[i]->latest.spans);
        free(timeline->lanes[i]);
    }
    free(timeline->passing.spans);
    free(timeline->lane_numbers);
    free(timeline);
}

void timeline_write(struct timeline *timeline, int64_t end_ns, struct writer *writer)
{
    for (uint32_t node = 0; node < timeline->nodes; node++) {
        if (!timeline->lane_numbers[node]) continue;
        struct lane *lane = timeline->lanes[timeline->lane_numbers[node] - 1];
        keep_latest(lane);
        for (size_t i = 0; i < lane->kept.count; i++)
            writer_add_row(writer, TABLE_TIMELINE, &lane->kept.items[i]);
        struct overview_row bins[OVERVIEW_BINS];
        const size_t count =
            lane->is_seen_whole ? overview_finish(&lane->overview, node, end_ns, bins) : 0;
        for (size_t i = 0; i < count; i++) writer_add_row(writer, TABLE_OVERVIEW, &bins[i]);
    }
}
