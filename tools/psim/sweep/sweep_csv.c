#include "tools/psim/sweep/formats.h"

#include <stdio.h>
#include <string.h>

static void put_text(const char *text)
{
    const bool is_quoted = strpbrk(text, ",;\"\t\r\n") != NULL;
    if (is_quoted) putchar('"');
    /* A spreadsheet would run such a cell as a formula. */
    const char first = text[strspn(text, " \t\r\n")];
    if (first && strchr("=+-@", first)) putchar('\'');
    for (const char *c = text; *c; c++) {
        if (*c == '"') putchar('"');
        putchar(*c);
    }
    if (is_quoted) putchar('"');
}

/* One cell, which follows another: its heading, or else its number, if it has one. */
static void put_figure(bool is_header, const char *name, const char *suffix, const json_t *figure)
{
    putchar(',');
    if (is_header) {
        char *heading = text_format("%s%s", name, suffix);
        put_text(heading);
        free(heading);
    } else if (json_is_number(figure)) {
        printf("%.15g", json_number_value(figure));
    }
}

static void put_interval(bool is_header, const char *name, const json_t *interval,
                         const char *estimate)
{
    put_figure(is_header, name, "", json_object_get(interval, estimate));
    put_figure(is_header, name, "_low", json_object_get(interval, "low"));
    put_figure(is_header, name, "_high", json_object_get(interval, "high"));
}

/* Scripts pick columns by number, so the rates come after those of --metric. */
static void put_metrics(bool is_header, const json_t *arm, bool wants_rates)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(arm, "metrics"), name, value) {
        const bool is_rate =
            strcmp(name, "goodput") == 0 || strcmp(name, "samples_per_second") == 0;
        if (is_rate != wants_rates) continue;
        put_interval(is_header, name, value, "mean");
        put_figure(is_header, name, "_runs", json_object_get(value, "runs"));
    }
}

static void put_row(bool is_header, const json_t *arm)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(arm, "settings"), name, value) {
        put_text(is_header ? name : json_string_value(value));
        putchar(',');
    }
    if (is_header)
        put_text("runs");
    else
        printf("%.0f", json_number_at(arm, "runs"));
    json_object_foreach (json_object_get(arm, "shares"), name, value) {
        put_interval(is_header, name, value, "share");
    }
    put_metrics(is_header, arm, false);
    put_metrics(is_header, arm, true);
    putchar('\n');
}

void sweep_print_csv(const json_t *sweep)
{
    const json_t *arms = json_object_get(sweep, "arms");
    for (size_t i = 0; i < json_array_size(arms); i++) {
        if (i == 0) put_row(true, json_array_get(arms, i));
        put_row(false, json_array_get(arms, i));
    }
}
