#include "sim/result/explain.h"
#include "src/base/duration.h"
#include "tools/psim/report/report.h"

#include <string.h>

enum { CURVE_POINTS = 1000, LABEL_WIDTH = 11 };

/* The lines that `explain` writes, each as [label, text]. */
static json_t *split_labels(char *lines)
{
    json_t *list = json_array();
    for (char *line = NULL; (line = strsep(&lines, "\n"));) {
        if (strlen(line) <= LABEL_WIDTH) continue;
        char *label = text_copy_part(line, LABEL_WIDTH);
        json_array_append_new(
            list, json_pack("[oo]", json_text(text_trim(label)), json_text(line + LABEL_WIDTH)));
        free(label);
    }
    return list;
}

static json_t *describe_unfinished(const struct record *record)
{
    struct text headline = {0};
    text_add(&headline, "the run was killed, or is still going");
    if (record->snapshots.count > 0) {
        const size_t last = record->snapshots.count - 1;
        text_add(&headline, ": its last snapshot is of update %u, at %.3fs",
                 record->snapshots.update[last], record->snapshots.time[last]);
    }
    return json_pack("{so s[] s[] s[]}", "headline", json_owned_text(text_take(&headline)),
                     "diagnosis", "results", "checks");
}

/* The words that the run printed. The headline is the diagnosis's, or else the outcome. */
static json_t *describe_in_words(const struct result *result)
{
    struct text diagnosis = {0}, results = {0}, checks = {0};
    explain_diagnosis(&diagnosis, result);
    explain_results(&results, result);
    explain_violations(&checks, result);
    explain_expectations(&checks, result);

    char *chain = diagnosis.items;
    json_t *headline = chain ? json_text(strsep(&chain, "\n")) : NULL;
    json_t *lines = split_labels(results.items);
    for (size_t i = 0; !headline && i < json_array_size(lines); i++) {
        if (strcmp(json_text_at(json_array_get(lines, i), "0"), "outcome") != 0) continue;
        headline = json_incref(json_array_get(json_array_get(lines, i), 1));
        json_array_remove(lines, i);
    }
    json_t *words =
        json_pack("{so so so so}", "headline", headline ? headline : json_string(""), "diagnosis",
                  split_labels(chain), "results", lines, "checks", split_labels(checks.items));
    free(diagnosis.items);
    free(results.items);
    free(checks.items);
    return words;
}

static json_t *pick_incident(const struct result *result)
{
    const struct diagnosis_link *cause = result_root_cause(result);
    json_t *nodes = json_array();
    for (size_t i = 0; i < result->diagnosis.count; i++)
        json_array_append_new(nodes, json_node(&result->cluster, result->diagnosis.items[i].node));
    return json_pack(
        "{so so so so so}", "until",
        json_time(cause && result->incident->kind == INCIDENT_LOST_TIME ? cause->until_ns : NEVER),
        "time", json_time(result->incident->time_ns), "opened",
        json_time(result->incident->opened_ns), "since", json_time(cause ? cause->since_ns : NEVER),
        "nodes", nodes);
}

static const char *kind_of_cost(const struct result *result, const char *what)
{
    const char *name = cost_fault_name(what);
    for (size_t i = 0; name && i < result->faults.count; i++) {
        const struct fault_entry *fault = &result->faults.items[i];
        if (fault->name && fault->kind != NO_WORD && strcmp(name, fault->name) == 0)
            return FAULT_NAMES[fault->kind];
    }
    return "";
}

static json_t *pick_costs(const struct result *result)
{
    json_t *costs = json_array();
    for (size_t i = 0; i < result->costs.count; i++) {
        const struct cost_entry *cost = &result->costs.items[i];
        if (!cost->what) continue;
        json_array_append_new(costs, json_pack("{so ss so so}", "what", json_text(cost->what),
                                               "kind", kind_of_cost(result, cost->what), "node",
                                               json_node(&result->cluster, cost->node), "share",
                                               json_figure(cost->share)));
    }
    return costs;
}

/* The page can count on a string, and on a number or null. */
static json_t *pick_figures(const struct result *result)
{
    const struct step_times *steps = result->step_time;
    json_t *figures = json_object();
    json_put(figures, "outcome",
             json_text(result->outcome == NO_WORD ? "" : OUTCOME_NAMES[result->outcome]));
    json_put(figures, "mode", json_text(result->mode ? result->mode : ""));
    json_put(figures, "clock",
             json_text(result->clock == NO_WORD ? "" : CLOCK_NAMES[result->clock]));
    json_put(figures, "digest", json_text(result->digest ? result->digest : ""));
    json_put(figures, "time", json_time(result->time_ns));
    json_put(figures, "updates",
             result->updates == NO_COUNT ? json_null() : json_integer(result->updates));
    json_put(figures, "goodput", json_figure(result->goodput));
    json_put(figures, "costs", pick_costs(result));
    json_put(figures, "loss", json_figure(result->loss));
    json_put(figures, "meanStep", json_figure(steps ? steps->mean : NAN));
    json_put(figures, "p50", json_time(steps ? steps->p50_ns : NEVER));
    json_put(figures, "p99", json_time(steps ? steps->p99_ns : NEVER));
    json_put(figures, "meanStaleness",
             json_figure(result->staleness ? result->staleness->mean : NAN));
    json_put(figures, "violation",
             json_time(result->violations.count > 0 ? result->violations.items[0].time_ns : NEVER));
    json_put(figures, "passed", json_boolean(result->passed));
    /* A script's numbers cannot hold every seed. */
    json_put(figures, "seed",
             json_text(result->seed == NO_COUNT ? "" : label_count((uint64_t)result->seed).text));
    if (result->incident) json_put(figures, "incident", pick_incident(result));
    return figures;
}

static void add_point(json_t *curve, const struct record *record, size_t i)
{
    json_array_append_new(curve, json_pack("[oooo]", json_count(record->snapshots.update[i]),
                                           json_figure(record->snapshots.time[i]),
                                           json_figure(record->snapshots.loss[i]),
                                           json_count(record->snapshots.generation[i])));
}

/* Of each stretch of snapshots it keeps the highest and the lowest loss, so no spike is lost. */
static json_t *describe_curve(const struct record *record)
{
    const size_t count = record->snapshots.count;
    const size_t stride = 1 + 2 * count / CURVE_POINTS;
    const double *loss = record->snapshots.loss;
    json_t *curve = json_array();
    for (size_t first = 0; first < count; first += stride) {
        const size_t end = MIN(count, first + stride);
        size_t lowest = first, highest = first;
        for (size_t i = first; i < end; i++) {
            if (loss[i] < loss[lowest]) lowest = i;
            if (loss[i] > loss[highest]) highest = i;
        }
        for (size_t i = first; i < end; i++)
            if (i == lowest || i == highest || i == 0 || i + 1 == count)
                add_point(curve, record, i);
    }
    return curve;
}

static json_t *describe_bins(struct record *record, enum record_table table)
{
    struct bin_row *rows = record_read_table(record, table);
    if (!rows) return NULL;
    json_t *bins = json_array();
    for (uint64_t i = 0; i < record->row_counts[table]; i++)
        json_array_append_new(
            bins, json_pack("[oo]", json_figure(rows[i].value), json_count(rows[i].count)));
    free(rows);
    return bins;
}

static void add_progress(void *list, const void *bytes, uint64_t index)
{
    (void)index;
    const struct progress_row *row = bytes;
    json_array_append_new(list, json_pack("[oooo]", json_figure(row->start), json_figure(row->end),
                                          json_figure(row->trainers), json_count(row->applied)));
}

static json_t *describe_progress(struct record *record)
{
    json_t *list = json_array();
    if (report_scan(record, TABLE_PROGRESS, add_progress, list)) return list;
    json_decref(list);
    return NULL;
}

json_t *report_run(struct record *record, const char *name)
{
    const struct cluster *cluster = &record->cluster;
    /* A part that is NULL makes the whole NULL. */
    return json_pack(
        "{so s{so so so} so so so so so so so so so}", "name", json_text(name), "cluster",
        "servers", json_count(cluster->servers), "trainers", json_count(cluster->trainers),
        "heters", json_count(cluster->heters), "summary",
        record->result ? pick_figures(record->result) : json_null(), "words",
        record->result ? describe_in_words(record->result) : describe_unfinished(record), "curve",
        describe_curve(record), "stepTimes", describe_bins(record, TABLE_STEP_TIMES), "staleness",
        describe_bins(record, TABLE_STALENESS), "progress", describe_progress(record), "nodes",
        report_nodes(record), "timeline", report_timeline(record), "scenario",
        report_scenario(record));
}
