/* Times from a column of a table. */
#include "sim/data/table.h"
#include "sim/data/timings.h"
#include "sim/scenario/quantity.h"
#include "src/base/duration.h"

#include <string.h>

struct timing_columns {
    size_t time, worker, step;
    int64_t unit_ns; /* 0 if each cell must bring its own. */
    struct rate rate;
};

static bool read_time(struct timings *timings, struct table *table, size_t column,
                      struct timing *timing)
{
    const char *cell = table->row.items[column];
    const enum numeral_status status =
        numeral_read(cell, &table->source->notation, &timing->amount);
    if (status == NUMERAL_READ)
        return timing->amount >= 0 ||
               table_refuse_cell(table, column, text_format("the time '%.40s' is negative", cell));
    if (status == NUMERAL_NONE && timings_parse_date(cell, &timing->amount)) {
        timing->unit_ns = SECOND;
        timings->are_moments = true;
        return true;
    }
    struct text why = {0};
    int64_t ns = 0;
    const bool has_own_unit = status == NUMERAL_NONE && *cell && parse_duration(cell, &ns, &why);
    free(why.items);
    *timing = (struct timing){(double)ns, 1, timing->step, .line = timing->line};
    return has_own_unit || table_refuse_cell(table, column, numeral_complaint(cell, status));
}

static void read_row(struct timings *timings, struct table *table, struct timing_columns columns)
{
    char *const *cells = table->row.items;
    struct timing timing = {
        .unit_ns = columns.unit_ns, .step = NAN, .line = table->source->place.line};
    if (columns.step != NO_COLUMN) {
        struct notation notation = {.stated = table->source->notation.has_commas ? DECIMAL_COMMA
                                                                                 : DECIMAL_POINT};
        numeral_read(cells[columns.step], &notation, &timing.step);
    }
    if (!read_time(timings, table, columns.time, &timing)) return;
    char *wrong = timings_apply_rate(timings, columns.rate, &timing);
    if (wrong) {
        table_refuse_cell(table, columns.time, wrong);
        return;
    }
    const char *worker = columns.worker == NO_COLUMN ? NULL : cells[columns.worker];
    if (worker && numeral_is_missing(worker)) {
        table_refuse_cell(table, columns.worker, numeral_complaint(worker, NUMERAL_NONE));
        return;
    }
    /* 1, 01 and 1.0 are one worker. */
    struct label number;
    double value = 0;
    if (worker && numeral_read(worker, &(struct notation){0}, &value) == NUMERAL_READ &&
        value < 1e15) {
        snprintf(number.text, sizeof number.text, "%.15g", value);
        worker = number.text;
    }
    timings_add(timings, timing, worker);
}

/* Weights & Biases exports each run as "RUN - NAME", with a gap where only another run logged. */
static bool is_exported_run(const char *name)
{
    return strstr(name, " - ") != NULL;
}

/* Lightning logs validation in rows of their own, which fill columns that no timed row does.
 * `is_timed` marks the columns that timed rows have filled so far. */
static bool is_other_kind_of_row(const struct table *table, struct timing_columns columns,
                                 bool *is_timed)
{
    const bool has_time = *table->row.items[columns.time];
    const bool can_tell = is_timed[columns.time] ||
                          (columns.step != NO_COLUMN && table_named(table, "epoch") != NO_COLUMN);
    bool has_other = false;
    for (size_t i = 0; i < table->dialect.width; i++) {
        if (!*table->row.items[i]) continue;
        is_timed[i] |= has_time;
        has_other |= !is_timed[i];
    }
    return can_tell && has_other;
}

static size_t find_named(const struct table *table, const char *const *names)
{
    size_t column = NO_COLUMN;
    for (; *names && column == NO_COLUMN; names++) column = table_named(table, *names);
    return column;
}

static enum table_finding read_rows(struct timings *timings, struct table *table)
{
    struct timing_columns columns = {table_find(table, timings->column, "trace", timings->place),
                                     table_named(table, "worker"), NO_COLUMN, timings->unit_ns};
    if (columns.time == NO_COLUMN) return TABLE_LACKS_COLUMN;
    const char *name = table_name(table, columns.time);
    if (columns.unit_ns == 0) columns.unit_ns = timings_unit_in_name(name);
    if (columns.worker == NO_COLUMN) columns.worker = find_named(table, RANK_NAMES);
    columns.step = find_named(table, STEP_NAMES);
    columns.rate = timings_rate_in_name(name);

    bool *is_timed = NEW_ARRAY(bool, table->dialect.width);
    while (table_next(table)) {
        if (is_other_kind_of_row(table, columns, is_timed) ||
            (is_exported_run(name) && !*table->row.items[columns.time]))
            source_skip(table->source);
        else
            read_row(timings, table, columns);
    }
    free(is_timed);
    /* The words of a log can pass for a header, but then no numbers stand below them. */
    if (source_failed(table->source))
        return table->dialect.kinds[columns.time] == COLUMN_NUMBERS &&
                       table->dialect.separator != ' '
                   ? TABLE_FAULTY
                   : TABLE_LACKS_COLUMN;
    const struct label number = label_count(columns.time + 1);
    if (!*name) name = number.text;
    if (!timings->name)
        source_describe_skipped(table->source, &timings->skipped, &timings->skipped_words);
    timings_describe(timings, name, text_format("column %s", name));
    timings->has_worker_column |= columns.worker != NO_COLUMN;
    timings->part->hash = table->source->parts.items[0].hash;
    return TABLE_READ;
}

enum table_finding timings_read_table(struct timings *timings)
{
    struct source source;
    struct table table = {0};
    enum table_finding finding = TABLE_LACKS_COLUMN;
    if (source_open(&source, timings->part->path, timings->decimal, timings->problems) &&
        table_open(&table, &source, (struct dialect_hints){.column = timings->column}))
        finding = read_rows(timings, &table);
    table_close(&table);
    source_close(&source);
    return finding;
}
