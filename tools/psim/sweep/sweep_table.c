#include "src/base/duration.h"
#include "tools/psim/sweep/formats.h"

#include <stdio.h>
#include <string.h>

struct printed_column {
    char **cells; /* The heading, and then one per arm. */
    size_t width;
};

struct printed_table {
    const json_t *arms;
    size_t rows;
    VECTOR(struct printed_column) columns;
    bool has_partial_mean;
};

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (const char *c = text; *c; c++) width += (*c & 0xC0) != 0x80;
    return width;
}

static void set_cell(struct printed_column *column, size_t row, char *text)
{
    column->cells[row] = text;
    column->width = MAX(column->width, width_of(text));
}

static struct printed_column *add_column(struct printed_table *table, const char *heading)
{
    VECTOR_PUSH(table->columns, (struct printed_column){.cells = NEW_ARRAY(char *, table->rows)});
    struct printed_column *column = &table->columns.items[table->columns.count - 1];
    set_cell(column, 0, text_copy(heading));
    return column;
}

/* Names hold dots, so they cannot be part of a path. */
static const json_t *entry_of(const struct printed_table *table, size_t row, const char *group,
                              const char *name)
{
    return json_object_get(json_object_get(json_array_get(table->arms, row - 1), group), name);
}

static double total_of(const struct printed_table *table, const char *group, const char *name,
                       const char *field)
{
    double total = 0;
    for (size_t row = 1; row < table->rows; row++)
        total += json_number_at(entry_of(table, row, group, name), field);
    return total;
}

static void add_setting(struct printed_table *table, const char *key)
{
    struct printed_column *column = add_column(table, key);
    for (size_t row = 1; row < table->rows; row++)
        set_cell(column, row, text_copy(json_string_value(entry_of(table, row, "settings", key))));
}

/* Only all is 100, and only none is 0. */
static struct label label_percent(double share)
{
    struct label label;
    for (int decimals = 0; decimals <= 6; decimals++) {
        snprintf(label.text, sizeof label.text, "%.*f", decimals, 100 * share);
        const double shown = strtod(label.text, NULL);
        if ((shown == 0) == (share == 0) && (shown == 100) == (share == 1)) break;
    }
    return label;
}

static void add_share(struct printed_table *table, const char *name, const char *heading)
{
    struct printed_column *column = add_column(table, heading);
    for (size_t row = 1; row < table->rows; row++) {
        const json_t *share = entry_of(table, row, "shares", name);
        set_cell(column, row,
                 text_format("%s%% (%s-%s)", label_percent(json_number_at(share, "share")).text,
                             label_percent(json_number_at(share, "low")).text,
                             label_percent(json_number_at(share, "high")).text));
    }
}

static void add_shares(struct printed_table *table)
{
    static const char *const message_faults[] = {"aborted", "hung", "diverged", "stopped",
                                                 "violated"};
    add_share(table, "completed", "completed");
    for (size_t i = 0; i < COUNT_OF(message_faults); i++)
        if (total_of(table, "shares", message_faults[i], "count") > 0)
            add_share(table, message_faults[i], message_faults[i]);
    bool passing_differs = false;
    for (size_t row = 1; row < table->rows; row++)
        passing_differs |= !json_equal(entry_of(table, row, "shares", "passed"),
                                       entry_of(table, row, "shares", "completed"));
    if (passing_differs) add_share(table, "passed", "passed");
    if (entry_of(table, 1, "shares", "reached_target"))
        add_share(table, "reached_target", "reached target");
}

static struct label label_number(double number, int digits)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%.*g", digits, number);
    const double rounded = strtod(label.text, NULL);
    snprintf(label.text, sizeof label.text, "%g", rounded); /* 120, and not 1.2e+02. */
    return label;
}

static struct label label_figure(double figure, int digits, bool is_time)
{
    if (!is_time) return label_number(figure, digits);
    const struct label duration = label_duration(time_from_double(figure * (double)SECOND));
    char *unit = NULL;
    struct label label = label_number(strtod(duration.text, &unit), digits);
    strncat(label.text, unit, sizeof label.text - strlen(label.text) - 1);
    return label;
}

static char *describe_mean(struct printed_table *table, size_t row, const json_t *figure,
                           bool is_time)
{
    if (!json_is_number(json_object_get(figure, "mean"))) return text_copy("-");
    const double mean = json_number_at(figure, "mean");
    struct text text = {0};
    text_add(&text, "%s", label_figure(mean, 4, is_time).text);
    if (json_is_number(json_object_get(figure, "high")) && json_number_at(figure, "high") > mean)
        text_add(&text, " \u00b1%s",
                 label_figure(json_number_at(figure, "high") - mean, 2, is_time).text);
    const double runs = json_number_at(figure, "runs");
    if (runs < json_number_at(json_array_get(table->arms, row - 1), "runs")) {
        text_add(&text, " [%.0f]", runs);
        table->has_partial_mean = true;
    }
    return text_take(&text);
}

static void add_metric(struct printed_table *table, const json_t *metric)
{
    const char *name = json_text_at(metric, "name");
    if (strcmp(name, "loss") == 0 && total_of(table, "metrics", name, "runs") == 0) return;
    const bool is_time = strcmp(json_text_at(metric, "unit"), "s") == 0;
    struct printed_column *column = add_column(table, json_text_at(metric, "label"));
    for (size_t row = 1; row < table->rows; row++)
        set_cell(column, row,
                 describe_mean(table, row, entry_of(table, row, "metrics", name), is_time));
}

static void print_and_free(struct printed_table *table)
{
    for (size_t row = 0; row < table->rows; row++)
        for (size_t i = 0; i < table->columns.count; i++) {
            const struct printed_column *column = &table->columns.items[i];
            char *cell = column->cells[row];
            if (i + 1 < table->columns.count)
                printf("%s%*s", cell, (int)(column->width - width_of(cell)) + 2, "");
            else
                puts(cell);
            free(cell);
        }
    for (size_t i = 0; i < table->columns.count; i++) free(table->columns.items[i].cells);
    free(table->columns.items);
}

void sweep_print_table(const json_t *sweep)
{
    struct printed_table table = {.arms = json_object_get(sweep, "arms")};
    table.rows = json_array_size(table.arms) + 1;
    if (table.rows == 1) return;
    const json_t *axes = json_object_get(sweep, "vary");
    const json_t *metrics = json_object_get(sweep, "metrics");
    for (size_t i = 0; i < json_array_size(axes); i++)
        add_setting(&table, json_text_at(json_array_get(axes, i), "key"));
    add_shares(&table);
    for (size_t i = 0; i < json_array_size(metrics); i++)
        add_metric(&table, json_array_get(metrics, i));
    const double seeds = json_number_at(sweep, "seeds");
    const bool some_ended_early =
        total_of(&table, "shares", "completed", "count") < seeds * (double)(table.rows - 1);
    print_and_free(&table);

    printf("\n%.0f run%s per arm, from seed %" JSON_INTEGER_FORMAT ". %s\n", seeds,
           plural((uint64_t)seeds), json_integer_value(json_object_get(sweep, "first_seed")),
           seeds > 1 ? "\u00b1 and (...) are 95% intervals."
                     : "One run gives no interval for a mean.");
    if (table.has_partial_mean) puts("[N]: only N of the runs have this figure.");
    if (some_ended_early) puts("The means include the runs that did not complete.");
}
