/* As many events as a page can use: the first of each kind, and those around the incident. */
#include "src/base/duration.h"
#include "tools/psim/report/report.h"

#include <string.h>

enum { PER_KIND_WITH_LANE = 300, PER_KIND_WITHOUT = 30, NEAR_INCIDENT = 100 };

struct event_selection {
    struct record *record;
    const struct id_map *drawn_nodes;
    json_t *events;
    uint64_t count;
    uint64_t incident_row;     /* The first event after the incident. */
    json_t *kind_counts[2];    /* Of nodes without a lane, and with one. */
    struct id_map open_faults; /* By node and fault: its start is kept, so its end must be. */
};

static bool is(const char *text, const char *word)
{
    return strcmp(text, word) == 0;
}

/* These faults have events of their own. */
static bool is_told_twice(const struct event_row *row, const char *fault_kind)
{
    return (is(row->kind, "fault_began") || is(row->kind, "fault_ended")) &&
           (is(fault_kind, "crash") || is(fault_kind, "pause"));
}

/* A server observes these, but they happen to its peer. */
static struct event_row as_it_happened(struct event_row row)
{
    if (row.peer >= 0 &&
        (is(row.kind, "joined") || is(row.kind, "left") || is(row.kind, "evicted"))) {
        row.node = row.peer;
        row.peer = -1;
    }
    return row;
}

static bool is_early_of_its_kind(struct event_selection *selection, const struct event_row *row)
{
    const bool has_lane = id_map_get(selection->drawn_nodes, (uint32_t)row->node) != 0;
    json_t *counts = selection->kind_counts[has_lane];
    if (!json_object_get(counts, row->kind)) json_put(counts, row->kind, json_integer(0));
    json_t *count = json_object_get(counts, row->kind);
    json_integer_set(count, json_integer_value(count) + 1);
    return json_integer_value(count) <= (has_lane ? PER_KIND_WITH_LANE : PER_KIND_WITHOUT);
}

static bool is_wanted(struct event_selection *selection, const struct event_row *row,
                      uint64_t index)
{
    const uint64_t fault_key = (uint64_t)(uint32_t)row->node << 32 | (uint32_t)row->fault;
    if (is(row->kind, "fault_ended") && id_map_get(&selection->open_faults, fault_key)) {
        *id_map_at(&selection->open_faults, fault_key) = 0;
        return true;
    }
    const bool is_near = index + NEAR_INCIDENT >= selection->incident_row &&
                         index < selection->incident_row + NEAR_INCIDENT;
    if (!is_early_of_its_kind(selection, row) && !is_near) return false;
    if (is(row->kind, "fault_began")) *id_map_at(&selection->open_faults, fault_key) = 1;
    return true;
}

static void consider(void *context, const void *any_row, uint64_t index)
{
    struct event_selection *selection = context;
    const struct record *record = selection->record;
    const struct event_row row = as_it_happened(*(const struct event_row *)any_row);
    const json_t *fault = row.fault < 0 ? NULL : json_array_get(record->faults, (size_t)row.fault);
    const char *fault_kind = json_string_value(json_object_get(fault, "kind"));
    if (fault_kind && is_told_twice(&row, fault_kind)) return;
    selection->count++;
    if (!is_wanted(selection, &row, index)) return;
    json_array_append_new(
        selection->events,
        json_pack("{so so so so so so so ss?}", "time", json_figure(row.time), "kind",
                  json_text(row.kind), "node", report_node_name(record, row.node), "peer",
                  report_node_name(record, row.peer), "step", json_count(row.step), "detail",
                  json_text(row.detail), "fault", json_text(json_text_at(fault, "name")),
                  "faultKind", fault_kind));
}

static bool find_incident_row(struct event_selection *selection)
{
    const struct result *result = selection->record->result;
    const double time = result && result->incident ? time_seconds(result->incident->time_ns) : 0;
    uint64_t low = 0, high = selection->record->row_counts[TABLE_EVENTS];
    while (low < high) {
        const uint64_t middle = low + (high - low) / 2;
        struct event_row row;
        if (!record_read_rows(selection->record, TABLE_EVENTS, middle, 1, &row)) return false;
        if (row.time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    selection->incident_row = low;
    return true;
}

json_t *report_events(struct record *record, const struct id_map *drawn_nodes)
{
    struct event_selection selection = {.record = record,
                                        .drawn_nodes = drawn_nodes,
                                        .events = json_array(),
                                        .kind_counts = {json_object(), json_object()}};
    const bool is_read =
        find_incident_row(&selection) && report_scan(record, TABLE_EVENTS, consider, &selection);
    json_t *events = is_read ? json_pack("{sO so}", "events", selection.events, "eventCount",
                                         json_count(selection.count))
                             : NULL;
    json_decref(selection.events);
    json_decref(selection.kind_counts[0]);
    json_decref(selection.kind_counts[1]);
    id_map_free(&selection.open_faults);
    return events;
}
