/* The lanes, and the barrier's rounds that go with them. */
#include "src/base/duration.h"
#include "tools/psim/report/report.h"

#include <string.h>

enum {
    NOT_RECORDED = 4,   /* The activity of a stretch that the record leaves out. */
    FIRST_ROUNDS = 200, /* Kept even with no lanes, as are the last, and the first timeouts. */
    ROUNDS_MAX = 40000, /* Rollbacks can repeat a step any number of times. */
};

struct gathering {
    struct record *record;
    struct id_map drawn_steps; /* Those that a lane shows. */
    struct id_map drawn_nodes;
    json_t *lanes, *rounds;
    uint64_t timeouts;
    double end; /* Of the last round. */
};

static int64_t to_ns(double seconds)
{
    return seconds > 0 ? time_from_double(seconds * (double)SECOND) : 0;
}

/* Each span is four numbers, relative to the span before so that they compress well. */
struct plotted_lane {
    json_t *numbers;
    int64_t end_ns;
    uint32_t step;
};

static void add_span(struct plotted_lane *lane, int64_t from_ns, int64_t end_ns, int activity,
                     uint32_t step)
{
    const int64_t numbers[] = {from_ns - lane->end_ns, end_ns - from_ns, activity,
                               (int64_t)step - lane->step};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_array_append_new(lane->numbers, json_integer(numbers[i]));
    lane->end_ns = end_ns;
    lane->step = step;
}

static void add_lane(struct gathering *gathering, uint32_t node, const struct span_row *rows,
                     size_t count)
{
    struct plotted_lane lane = {.numbers = json_array()};
    for (const struct span_row *row = rows; row < rows + count; row++) {
        if (row->after_gap)
            add_span(&lane, lane.end_ns, to_ns(row->start), NOT_RECORDED, lane.step);
        add_span(&lane, to_ns(row->start), to_ns(row->end), row->activity, row->step);
        *id_map_at(&gathering->drawn_steps, row->step) = 1;
    }
    *id_map_at(&gathering->drawn_nodes, node) = 1;
    json_array_append_new(gathering->lanes,
                          json_pack("{so so}", "name", json_node(&gathering->record->cluster, node),
                                    "spans", lane.numbers));
}

/* A node that never started has no spans, and its empty lane is the point. */
static bool deserves_empty_lane(const struct record *record, uint32_t node)
{
    enum { SMALL_CLUSTER = 64 };
    const struct diagnosis_link *cause = result_root_cause(record->result);
    return cluster_size(&record->cluster) <= SMALL_CLUSTER || (cause && cause->node == node);
}

static bool gather_lanes(struct gathering *gathering)
{
    struct record *record = gathering->record;
    if (!record->result) return true;
    struct span_row *rows = record_read_table(record, TABLE_TIMELINE);
    if (!rows) return false;
    size_t next = 0;
    for (uint32_t node = 0; node < cluster_size(&record->cluster); node++) {
        const size_t first = next;
        while (next < record->row_counts[TABLE_TIMELINE] && rows[next].node == (int32_t)node)
            next++;
        if (next > first || deserves_empty_lane(record, node))
            add_lane(gathering, node, rows + first, next - first);
    }
    free(rows);
    return true;
}

static void consider_round(void *context, const void *any_row, uint64_t index)
{
    struct gathering *gathering = context;
    const struct barrier_row *row = any_row;
    const struct record *record = gathering->record;
    gathering->end = MAX(gathering->end, row->time);
    const bool is_wanted = index < FIRST_ROUNDS ||
                           index + FIRST_ROUNDS >= record->row_counts[TABLE_BARRIERS] ||
                           (row->timed_out && gathering->timeouts++ < FIRST_ROUNDS) ||
                           (id_map_get(&gathering->drawn_steps, row->step) &&
                            json_array_size(gathering->rounds) < ROUNDS_MAX);
    if (!is_wanted) return;
    json_array_append_new(gathering->rounds,
                          json_pack("[oooobooo]", json_figure(row->opened), json_figure(row->time),
                                    json_count(row->step), json_text(row->phase), row->timed_out,
                                    json_count(row->arrived), json_count(row->expected),
                                    report_node_name(record, row->last_arriver)));
}

json_t *report_timeline(struct record *record)
{
    struct gathering gathering = {.record = record, .lanes = json_array(), .rounds = json_array()};
    const bool is_read =
        gather_lanes(&gathering) && report_scan(record, TABLE_BARRIERS, consider_round, &gathering);
    json_t *timeline = is_read ? report_events(record, &gathering.drawn_nodes) : NULL;
    if (timeline) {
        const double last_seen = MAX(gathering.end, json_number_at(timeline, "events.last.time"));
        json_put(timeline, "end",
                 json_figure(record->result && record->result->time_ns != NEVER
                                 ? time_seconds(record->result->time_ns)
                                 : last_seen));
        json_put(timeline, "lanes", json_incref(gathering.lanes));
        json_put(timeline, "rounds", json_incref(gathering.rounds));
    }
    json_decref(gathering.lanes);
    json_decref(gathering.rounds);
    id_map_free(&gathering.drawn_steps);
    id_map_free(&gathering.drawn_nodes);
    return timeline;
}
