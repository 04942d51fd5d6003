#include "sim/result/expectation.h"
#include "sim/result/explain.h"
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
static json_t *describe_in_words(const json_t *summary)
{
    struct text diagnosis = {0}, results = {0}, checks = {0};
    explain_diagnosis(&diagnosis, summary);
    explain_results(&results, summary);
    explain_violations(&checks, summary);
    explain_expectations(&checks, summary);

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

/* The page can count on a number or null. */
static void copy_number(json_t *to, const char *key, const json_t *summary, const char *path)
{
    json_t *value = summary_find(summary, path);
    json_put(to, key, json_is_number(value) ? json_incref(value) : json_null());
}

static json_t *pick_figures(const json_t *summary)
{
    static const char *const texts[] = {"outcome", "mode", "clock", "digest"};
    static const char *const numbers[][2] = {{"time", "time"},
                                             {"updates", "updates"},
                                             {"loss", "loss"},
                                             {"meanStep", "step_time.mean"},
                                             {"p50", "step_time.p50"},
                                             {"p99", "step_time.p99"},
                                             {"meanStaleness", "staleness.mean"},
                                             {"violation", "violations.0.time"}};
    json_t *figures = json_object();
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        json_put(figures, texts[i], json_text(json_text_at(summary, texts[i])));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        copy_number(figures, numbers[i][0], summary, numbers[i][1]);
    json_put(figures, "passed", json_boolean(json_is_true(json_object_get(summary, "passed"))));
    /* A script's numbers cannot hold every seed. */
    json_put(figures, "seed",
             json_sprintf("%" JSON_INTEGER_FORMAT,
                          json_integer_value(json_object_get(summary, "seed"))));
    if (!json_is_object(json_object_get(summary, "incident"))) return figures;
    json_t *incident = json_object();
    copy_number(incident, "time", summary, "incident.time");
    copy_number(incident, "opened", summary, "incident.opened");
    copy_number(incident, "since", summary, "diagnosis.last.since");
    const json_t *chain = json_object_get(summary, "diagnosis");
    json_t *nodes = json_array();
    for (size_t i = 0; i < json_array_size(chain); i++)
        json_array_append_new(nodes, json_text(json_text_at(json_array_get(chain, i), "node")));
    json_put(incident, "nodes", nodes);
    json_put(figures, "incident", incident);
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

json_t *report_run(struct record *record, const char *name)
{
    const struct cluster *cluster = &record->cluster;
    /* A part that is NULL makes the whole NULL. */
    return json_pack(
        "{so s{so so so} so so so so so so so so}", "name", json_text(name), "cluster", "servers",
        json_count(cluster->servers), "trainers", json_count(cluster->trainers), "heters",
        json_count(cluster->heters), "summary",
        record->summary ? pick_figures(record->summary) : json_null(), "words",
        record->summary ? describe_in_words(record->summary) : describe_unfinished(record), "curve",
        describe_curve(record), "stepTimes", describe_bins(record, TABLE_STEP_TIMES), "staleness",
        describe_bins(record, TABLE_STALENESS), "nodes", report_nodes(record), "timeline",
        report_timeline(record), "scenario", report_scenario(record));
}
