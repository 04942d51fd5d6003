/* report.h: the data of a report, and the page that carries it. The scripts in page/ draw it.
 * What reads a file returns NULL after an error, which it has reported. */
#pragma once

#include "sim/fields/json.h"
#include "sim/record/reader.h"
#include "src/base/id_map.h"

/* run_data.c: all that the page shows of one record, in a size that does not grow with the run. */
json_t *report_run(struct record *record, const char *name);

/* timeline_data.c, node_data.c and scenario_data.c: its parts. */
json_t *report_timeline(struct record *record);
json_t *report_nodes(struct record *record);
json_t *report_scenario(const struct record *record);

/* event_data.c: {"events", "eventCount"}. It favours the nodes that have lanes. */
json_t *report_events(struct record *record, const struct id_map *drawn_nodes);

/* rows.c: visits a table of any length in bounded memory; false after an error. */
bool report_scan(struct record *record, enum record_table table,
                 void (*visit)(void *context, const void *row, uint64_t index), void *context);
/* null for -1. */
json_t *report_node_name(const struct record *record, int32_t node);

/* sweep_data.c: the output of `psim sweep --json`. */
json_t *report_sweep(const char *path, const char *name, struct problems *problems);

/* html.c: the whole page for {"title", "version", "runs", "sweeps"}, in a new string. */
char *report_html(const json_t *report);
