/* summary.h: a finished run as JSON. Outside "host", it depends on the scenario and seed alone,
 * and only "scenario" names a file. Text for people is made from it, by explain.h. */
#pragma once

#include "sim/result/json.h"
#include "sim/run/run.h"

enum { SUMMARY_NODES_MAX = 128 };

/* All but the judgement. */
json_t *summary_create(const struct run *run);

/* Where one node's time and gradients went. */
struct node_figures {
    int64_t spent_ns[CATEGORY_ABSENT];
    int64_t link_busy_ns; /* In its busier direction. */
    int64_t kept_waiting_ns;
    uint32_t step;
    struct gradient_counts gradients;
};

/* node_summary.c */
struct node_figures summary_node_figures(const struct observer *observer, uint32_t node);
void summary_add_nodes(json_t *summary, const struct observer *observer);

/* bottleneck.c, warnings.c */
json_t *summary_bottleneck(const struct run *run);
json_t *summary_warnings(const struct observer *observer);

/* incident_summary.c */
void summary_add_incidents(json_t *summary, const struct observer *observer);

/* Notes under "cut" that the list at `key` has `count` items in all, if it shows fewer. */
void summary_put_list(json_t *summary, const char *key, json_t *list, uint64_t count);
