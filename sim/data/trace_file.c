#include "sim/data/trace_file.h"

#include "sim/data/headroom.h"
#include "sim/data/table.h"
#include "sim/data/vocabulary.h"
#include "sim/scenario/quantity.h"
#include "src/base/duration.h"

#include <inttypes.h>
#include <string.h>

struct timing {
    int64_t ns;
    uint32_t worker;
};

struct trace_reader {
    struct table table;
    size_t column;
    size_t worker_column;
    int64_t unit_ns; /* 0 if each cell must bring its own. */
    struct place place;
    struct vocabulary workers;
    VECTOR(struct timing) timings;
};

/* "compute_ms", "time (ms)", "time [s]" or "time/us". */
static int64_t unit_in_name(const char *name)
{
    char *copy = text_copy(name);
    size_t end = strlen(copy);
    while (end > 0 && strchr(")] ", copy[end - 1])) copy[--end] = '\0';
    while (end > 0 && !strchr("_-.([/ ", copy[end - 1])) end--;
    const int64_t unit_ns = time_unit_ns(copy + end);
    free(copy);
    return unit_ns;
}

static bool read_time(struct trace_reader *reader, int64_t *ns)
{
    struct table *table = &reader->table;
    const char *cell = table->row.items[reader->column];
    double amount = 0;
    const enum numeral_status status = numeral_read(cell, &table->source->notation, &amount);
    if (status == NUMERAL_NONE && *cell) {
        struct text why = {0};
        const bool has_own_unit = parse_duration(cell, ns, &why);
        free(why.items);
        if (has_own_unit) return true;
    }
    if (status != NUMERAL_READ)
        return table_refuse_cell(table, reader->column, numeral_complaint(cell, status));
    if (reader->unit_ns == 0) {
        problems_error(table->source->problems, reader->place,
                       "trace: the unit of column %zu of %s is unknown; give it, as in "
                       "trace(FILE, COLUMN, ms), or end the column's name with it, as in time_ms",
                       reader->column + 1, table->source->place.file);
        return false;
    }
    amount *= (double)reader->unit_ns;
    *ns = time_from_double(amount);
    return (amount >= 0 && amount <= (double)TIME_MAX) ||
           table_refuse_cell(table, reader->column,
                             text_format("the time '%.40s' is %s", cell,
                                         amount < 0 ? "negative" : "over the limit of 100 years"));
}

static bool read_worker(struct trace_reader *reader, uint32_t *worker)
{
    if (reader->worker_column == NO_COLUMN) return true;
    const char *cell = reader->table.row.items[reader->worker_column];
    if (numeral_is_missing(cell))
        return table_refuse_cell(&reader->table, reader->worker_column,
                                 numeral_complaint(cell, NUMERAL_NONE));
    /* 1, 01 and 1.0 are one worker. */
    struct label number;
    double value = 0;
    if (numeral_read(cell, &(struct notation){0}, &value) == NUMERAL_READ && value < 1e15) {
        snprintf(number.text, sizeof number.text, "%.15g", value);
        cell = number.text;
    }
    *worker = vocabulary_add(&reader->workers, cell);
    return *worker < NODES_MAX ||
           source_refuse(reader->table.source, "a trace is limited to 4,000,000 workers");
}

static struct trace group_by_worker(const struct trace_reader *reader)
{
    const size_t count = reader->timings.count;
    const struct timing *timings = reader->timings.items;
    const uint32_t workers = (uint32_t)MAX(reader->workers.words.count, 1);
    uint32_t *ranks = reader->worker_column == NO_COLUMN ? NEW(uint32_t)
                                                         : vocabulary_ranks(&reader->workers, true);
    const struct trace trace = {workers, NEW_ARRAY(size_t, workers + 1), NEW_UNSET(int64_t, count),
                                text_file_hash(reader->table.source->file)};
    for (size_t i = 0; i < count; i++) trace.offsets[ranks[timings[i].worker]]++;
    for (size_t w = 1; w <= workers; w++) trace.offsets[w] += trace.offsets[w - 1];
    for (size_t i = count; i-- > 0;)
        trace.values_ns[--trace.offsets[ranks[timings[i].worker]]] = timings[i].ns;
    free(ranks);
    return trace;
}

static struct trace_facts describe(const struct trace_reader *reader, const struct trace *trace)
{
    const struct table *table = &reader->table;
    const char *name = table_name(table, reader->column);
    char *column = *name ? text_copy(name) : text_format("%zu", reader->column + 1);
    struct text words = {0};
    text_add(&words, "%" PRIu64 " time%s from column %s", table->rows, plural(table->rows), column);
    if (reader->worker_column != NO_COLUMN)
        text_add(&words, ", of %u worker%s", trace->workers, plural(trace->workers));
    struct trace_facts facts = {column, (int64_t)table->rows, trace->workers};
    source_describe_skipped(table->source, &facts.skipped, &words);
    facts.description = words.items;
    return facts;
}

static struct trace_file *read_rows(struct trace_reader *reader,
                                    const struct distribution *distribution)
{
    struct table *table = &reader->table;
    struct source *source = table->source;
    reader->column = table_find(table, distribution->column, "trace", reader->place);
    if (reader->column == NO_COLUMN) return NULL;
    reader->worker_column = table_named(table, "worker");
    reader->unit_ns = distribution->unit_ns > 0 ? distribution->unit_ns
                                                : unit_in_name(table_name(table, reader->column));
    while (table_next(table)) {
        struct timing timing = {0};
        if (read_time(reader, &timing.ns) && read_worker(reader, &timing.worker) &&
            SOURCE_RESERVE(source, reader->timings, 1))
            VECTOR_PUSH(reader->timings, timing);
    }
    if (source_failed(source) ||
        !headroom_allows((double)table->rows * sizeof(int64_t), source->problems, reader->place,
                         "the trace's %" PRIu64 " rows", table->rows))
        return NULL;
    struct trace_file *file = NEW(struct trace_file);
    file->trace = group_by_worker(reader);
    file->facts = describe(reader, &file->trace);
    return file;
}

struct trace_file *trace_file_read(const struct distribution *distribution,
                                   enum decimal_mark decimal, struct place place,
                                   struct problems *problems)
{
    struct source source;
    struct trace_reader reader = {.place = place};
    struct trace_file *file = NULL;
    if (source_open(&source, distribution->file, decimal, problems) &&
        table_open(&reader.table, &source, (struct dialect_hints){.column = distribution->column}))
        file = read_rows(&reader, distribution);
    table_close(&reader.table);
    source_close(&source);
    vocabulary_free(&reader.workers);
    free(reader.timings.items);
    return file;
}

void trace_file_destroy(struct trace_file *file)
{
    free(file->trace.offsets);
    free(file->trace.values_ns);
    fields_free(TRACE_FIELDS, &file->facts);
    free(file);
}
