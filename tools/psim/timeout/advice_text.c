#include "sim/fields/json.h"
#include "tools/psim/timeout/advice.h"

#include <string.h>

enum { LABEL_WIDTH = 11, LINE_WIDTH = 100 };

/* A label, and beside it words that are wrapped. */
PRINTF_LIKE(3, 4)
static void add_entry(struct text *text, const char *label, const char *format, ...)
{
    struct text words = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&words, format, arguments);
    va_end(arguments);
    for (const char *rest = words.items; *rest; label = "") {
        size_t length = strcspn(rest, " ");
        for (size_t end = length; rest[length] && end <= LINE_WIDTH - LABEL_WIDTH;) {
            length = end;
            if (rest[end]) end += 1 + strcspn(rest + end + 1, " ");
        }
        text_add(text, "%-*s%.*s\n", LABEL_WIDTH, label, (int)length, rest);
        rest += length + (rest[length] == ' ');
    }
    free(words.items);
}

static struct label duration_at(const json_t *object, const char *path)
{
    const int64_t ns = json_time_at(object, path);
    return label_duration(ns < 0 ? PSIM_NEVER : ns);
}

/* "29,956" */
static struct label count_at(const json_t *object, const char *path)
{
    struct label digits;
    const int length =
        snprintf(digits.text, sizeof digits.text, "%.0f", json_number_at(object, path));
    struct label label = {""};
    for (int from = 0, to = 0; from < length; from++) {
        if (from > 0 && (length - from) % 3 == 0) label.text[to++] = ',';
        label.text[to++] = digits.text[from];
    }
    return label;
}

static void add_timeout(struct text *text, const json_t *answer)
{
    add_entry(text, "timeout", "%s is the shortest with at most %g false alarms per step",
              duration_at(answer, "timeout").text, json_number_at(answer, "false_alarms"));
    add_entry(text, "bound", "%s meets that rate with 95%% confidence",
              duration_at(answer, "timeout_bound").text);
}

/* Rounded up to two digits, so that it claims no more than is shown and can be asked for. */
static double best_rate(const json_t *answer)
{
    const double rate = json_number_at(answer, "best.false_alarms");
    double rounded = 0;
    for (int percent = 100; rounded < rate; percent++) {
        struct label digits;
        snprintf(digits.text, sizeof digits.text, "%.2g", rate * percent / 100);
        rounded = strtod(digits.text, NULL);
    }
    return rounded;
}

static void add_shortfall(struct text *text, const json_t *answer)
{
    const bool is_trace =
        json_object_get(json_object_get(answer, "trace"), "steps") &&
        json_number_at(answer, "trace.steps") < json_number_at(answer, "steps_needed");
    add_entry(text, "timeout",
              "unknown: the %s too short to support %g false alarms per step. That would need %s "
              "steps, and there are %s%s",
              is_trace ? "trace is" : "simulation was", json_number_at(answer, "false_alarms"),
              count_at(answer, "steps_needed").text,
              count_at(answer, is_trace ? "trace.steps" : "steps").text,
              is_trace ? ", however often they are replayed" : "; --steps gives more");
    add_entry(text, "at best", "%s has at most %g false alarms per step, with 95%% confidence",
              duration_at(answer, "best.timeout").text, best_rate(answer));
}

static void add_evidence(struct text *text, const json_t *answer)
{
    const char *file = json_text_at(answer, "trace.file");
    const bool is_whole =
        json_is_true(json_object_get(json_object_get(answer, "trace"), "whole_steps"));
    const char *slash = strrchr(file, '/');
    add_entry(text, "evidence", "%s %s%s; the longest %s was %s", count_at(answer, "steps").text,
              *file ? "steps of " : "simulated steps", slash ? slash + 1 : file,
              is_whole ? "step" : "wait", duration_at(answer, "longest_wait").text);
    if (json_time_at(answer, "current.timeout") >= 0)
        add_entry(text, "now", "the scenario's %s %s fire in %s of the %s steps simulated",
                  duration_at(answer, "current.timeout").text, is_whole ? "could" : "would",
                  count_at(answer, "current.alarms").text,
                  count_at(answer, "steps_simulated").text);
}

static void add_death(struct text *text, const json_t *death)
{
    const char *detector = json_text_at(death, "detected_by");
    const char *outcome = json_text_at(death, "outcome");
    struct text words = {0};
    text_add(&words, "with a timeout of %s, the crash of %s ", duration_at(death, "timeout").text,
             json_text_at(death, "node"));
    if (*detector)
        text_add(&words, "is noticed after %s by the %s; ",
                 duration_at(death, "detected_after").text,
                 strcmp(detector, "deadline") == 0 ? "RPC deadline" : detector);
    else
        text_add(&words, "goes unnoticed; ");

    if (strcmp(outcome, "hung") == 0)
        text_add(&words, "the job hangs");
    else if (strcmp(outcome, "completed") != 0)
        text_add(&words, "the job is %s %s after the crash", outcome,
                 duration_at(death, "cost").text);
    else if (json_number_at(death, "evictions") > 0)
        text_add(&words, "it is evicted and the job goes on, having lost %s",
                 duration_at(death, "cost").text);
    else if (*detector)
        text_add(&words, "the job goes on, but loses %s to %s timeouts in %s steps",
                 duration_at(death, "cost").text, count_at(death, "timeouts").text,
                 count_at(death, "steps").text);
    else
        text_add(&words, "the job goes on without waiting for it");
    add_entry(text, "a death", "%s", words.items);
    free(words.items);
}

void advice_explain(struct text *text, const json_t *answer)
{
    if (json_is_true(json_object_get(answer, "supported")))
        add_timeout(text, answer);
    else
        add_shortfall(text, answer);
    add_evidence(text, answer);
    add_death(text, json_object_get(answer, "death"));
    const json_t *notes = json_object_get(answer, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        add_entry(text, "note", "%s", json_string_value(json_array_get(notes, i)));
}
