#include "tools/psim/why/findings.h"

#include "sim/result/explain.h"
#include "src/base/duration.h"

#include <string.h>

enum { ROWS_SHOWN = 8 };
static const double WORTH_A_CHANGE = 1.01;

struct ranked_removal {
    const struct removal *removal;
    struct measurement without;
    int64_t saves_ns;
    size_t place; /* Among the removals. */
};

struct ranking {
    VECTOR(struct ranked_removal) rows;
};

static int compare_savings(const void *left, const void *right)
{
    const struct ranked_removal *a = left;
    const struct ranked_removal *b = right;
    if (a->saves_ns != b->saves_ns) return a->saves_ns < b->saves_ns ? 1 : -1;
    return (a->place > b->place) - (a->place < b->place);
}

static struct ranking rank(const struct findings *findings)
{
    const struct removals *removals = &findings->experiment->removals;
    struct ranking ranking = {0};
    for (size_t i = 0; i < removals->list.count; i++) {
        const struct measurement without = findings->each[i];
        if (without.outcome != OUTCOME_OPEN)
            VECTOR_PUSH(ranking.rows,
                        (struct ranked_removal){&removals->list.items[i], without,
                                                findings->as_given->time_ns - without.time_ns, i});
    }
    if (ranking.rows.count > 0)
        qsort(ranking.rows.items, ranking.rows.count, sizeof *ranking.rows.items, compare_savings);
    return ranking;
}

static bool has_failed(enum outcome outcome)
{
    return outcome != OUTCOME_COMPLETED && outcome != OUTCOME_STOPPED;
}

/* How many times as much work a second gets done. Runs do not all do the same work: one that keeps
 * its trainers does more in no less time. */
static double speedup(const struct result *as_given, const struct measurement *without)
{
    if (has_failed(without->outcome)) return 0;
    if (as_given->samples_per_second > 0)
        return without->samples_per_second / as_given->samples_per_second;
    return (double)as_given->time_ns / (double)MAX(1, without->time_ns);
}

/* NULL if no one change is worth making. */
static const struct ranked_removal *best_of(const struct findings *findings,
                                            const struct ranking *ranking)
{
    const struct ranked_removal *best = NULL;
    double most = has_failed((enum outcome)findings->as_given->outcome) ? 0 : WORTH_A_CHANGE;
    for (size_t i = 0; i < ranking->rows.count; i++) {
        const double gain = speedup(findings->as_given, &ranking->rows.items[i].without);
        if (gain > most) most = gain, best = &ranking->rows.items[i];
    }
    return best;
}

/* Without `removal`, or if that is NULL, without the causes. */
static char *replay_line(const struct findings *findings, const struct removal *removal)
{
    const struct removals *removals = &findings->experiment->removals;
    struct text settings = {0};
    if (removal) removal_print(removal, &settings);
    for (size_t i = 0; !removal && i < removals->fault_count; i++)
        if (findings->causes.is_cause[i]) removal_print(&removals->list.items[i], &settings);
    char *line =
        workspace_replay_with(findings->experiment->workspace, findings->scenario, settings.items);
    free(settings.items);
    return line;
}

json_t *findings_to_json(const struct findings *findings)
{
    const struct result *as_given = findings->as_given;
    json_t *causes = json_array();
    for (size_t i = 0; i < findings->experiment->removals.fault_count; i++)
        if (findings->causes.is_cause[i])
            json_array_append_new(causes, json_text(findings->scenario->faults.items[i].name));
    struct ranking ranking = rank(findings);
    const struct ranked_removal *best = best_of(findings, &ranking);
    json_t *costs = json_array();
    for (size_t i = 0; i < ranking.rows.count; i++) {
        const struct ranked_removal *row = &ranking.rows.items[i];
        json_array_append_new(
            costs,
            json_pack("{so sf ss so so so so}", "what", json_text(row->removal->what), "saves",
                      time_seconds(row->saves_ns), "outcome", OUTCOME_NAMES[row->without.outcome],
                      "time", json_time(row->without.time_ns), "goodput",
                      json_figure(row->without.goodput), "samples_per_second",
                      json_figure(row->without.samples_per_second), "replay",
                      json_owned_text(replay_line(findings, row->removal))));
    }
    json_t *json =
        json_pack("{ss so so ss so so so so sb so so so sb}", "command", "why", "scenario",
                  json_text(as_given->scenario), "seed", json_integer(as_given->seed), "outcome",
                  OUTCOME_NAMES[as_given->outcome], "time", json_time(as_given->time_ns), "goodput",
                  json_figure(as_given->goodput), "samples_per_second",
                  json_figure(as_given->samples_per_second), "causes", causes, "causes_are_fewest",
                  findings->causes.is_least, "costs", costs, "best",
                  best ? json_text(best->removal->what) : json_null(), "runs",
                  json_count(findings->experiment->runs + 1), "interrupted",
                  findings->experiment->is_interrupted);
    free(ranking.rows.items);
    return json;
}

static void add_name(struct text *text, const struct findings *findings,
                     const struct ranked_removal *row, int width)
{
    char *name =
        text_format(row->place < findings->experiment->removals.fault_count ? "[%s]" : "%s",
                    row->removal->what);
    text_add(text, "%-*s", width, name);
    free(name);
}

static void add_figures(struct text *text, const struct measurement *measurement)
{
    text_add(text, "  %-9s  %7s", OUTCOME_NAMES[measurement->outcome],
             isfinite(measurement->goodput) ? label_share(measurement->goodput).text : "-");
    if (isfinite(measurement->samples_per_second))
        text_add(text, measurement->samples_per_second < 1000 ? "  %9.4g" : "  %9.0f",
                 measurement->samples_per_second);
    text_add(text, "\n");
}

static void add_table(struct text *text, const struct findings *findings,
                      const struct ranking *ranking)
{
    const struct result *as_given = findings->as_given;
    const struct ranked_removal *best = best_of(findings, ranking);
    int64_t longest_ns = as_given->time_ns;
    int width = (int)strlen("(as given)");
    for (size_t i = 0; i < ranking->rows.count; i++) {
        longest_ns = MAX(longest_ns, ranking->rows.items[i].without.time_ns);
        width = MAX(width, (int)strlen(ranking->rows.items[i].removal->what) + 2);
    }
    const int64_t unit_ns = duration_unit(longest_ns);
    text_add(text, "\n%-*s  %10s  %10s  %-9s  %7s  %9s\n", width, "without", "saves", "time",
             "outcome", "goodput", "samples/s");
    text_add(text, "%-*s  %10s  %10s", width, "(as given)", "",
             label_duration_in(as_given->time_ns, unit_ns).text);
    add_figures(text, &(struct measurement){(enum outcome)as_given->outcome, as_given->time_ns,
                                            as_given->goodput, as_given->samples_per_second});
    size_t hidden = 0;
    for (size_t i = 0; i < ranking->rows.count; i++) {
        const struct ranked_removal *row = &ranking->rows.items[i];
        hidden += i >= ROWS_SHOWN && row != best;
        if (i >= ROWS_SHOWN && row != best) continue;
        add_name(text, findings, row, width);
        /* To fail sooner is no saving. */
        const bool saves =
            !has_failed((enum outcome)as_given->outcome) && !has_failed(row->without.outcome);
        text_add(text, "  %10s  %10s", saves ? label_duration_in(row->saves_ns, unit_ns).text : "-",
                 label_duration_in(row->without.time_ns, unit_ns).text);
        add_figures(text, &row->without);
    }
    if (hidden > 0) text_add(text, "and %zu more, which --json lists\n", hidden);
    text_add(text, "\n");
}

/* False if no fault is a cause. */
static bool add_causes(struct text *text, const struct findings *findings)
{
    size_t count = 0;
    for (size_t i = 0; i < findings->experiment->removals.fault_count; i++)
        if (findings->causes.is_cause[i])
            text_add(text, "%s[fault %s]", count++ > 0 ? ", " : "causes     ",
                     findings->scenario->faults.items[i].name);
    if (count == 0) return false;
    text_add(text, ": the job completes without %s%s\n", count == 1 ? "it" : "these",
             findings->causes.is_least
                 ? ""
                 : ", and needs each gone; a smaller set of others may exist");
    for (size_t i = 0; count == 1 && i < findings->experiment->removals.fault_count; i++)
        if (!findings->causes.is_cause[i] && findings->each[i].outcome == OUTCOME_COMPLETED)
            text_add(text, "or         [fault %s]: it completes without that alone too\n",
                     findings->scenario->faults.items[i].name);
    return true;
}

static void add_advice(struct text *text, const struct findings *findings,
                       const struct ranked_removal *best)
{
    const bool failed = has_failed((enum outcome)findings->as_given->outcome);
    const bool has_causes = add_causes(text, findings);
    if (failed && !has_causes) {
        text_add(text, "causes     none of the faults: the job fails without them too\n");
        const struct incident_report *incident = findings->as_given->incident;
        if (incident && (incident->kind == INCIDENT_TIMEOUT || incident->kind == INCIDENT_GAVE_UP))
            text_add(text, "limit      the one that ran out may be too short for this job; `psim "
                           "sweep` tries others\n");
    }
    if (!has_causes && best) {
        text_add(text, "best       without ");
        add_name(text, findings, best, 0);
        if (failed)
            text_add(text, ", the job completes\n");
        else
            text_add(text, ", the job does %.3g times as much a second\n",
                     speedup(findings->as_given, &best->without));
    }
    if (!has_causes && !best) {
        text_add(text, "best       %s\n",
                 failed ? "no one of these changes lets it complete"
                        : "no one of these changes gains 1%");
        return;
    }
    char *replay = replay_line(findings, has_causes ? NULL : best->removal);
    text_add(text, "replay     %s\n", replay);
    free(replay);
}

void findings_explain(const struct findings *findings, struct text *text)
{
    struct ranking ranking = rank(findings);
    if (has_failed((enum outcome)findings->as_given->outcome))
        explain_diagnosis(text, findings->as_given);
    add_table(text, findings, &ranking);
    if (findings->experiment->is_interrupted)
        text_add(text, "a signal ended the runs early\n");
    else
        add_advice(text, findings, best_of(findings, &ranking));
    free(ranking.rows.items);
}
