#include "sim/data/trace_file.h"

#include "sim/data/timings.h"
#include "src/base/duration.h"

#include <string.h>
#include <sys/stat.h>

static void forget_from(struct timings *timings, size_t count)
{
    timings->list.count = count;
    if (count == 0) vocabulary_free(&timings->workers);
}

/* A file that is no table with that column is a log. If it is not that either, what is wrong with
 * it as a table is the likelier fault. A pipe can be read only once, and so only as a table. */
static void read_part(struct timings *timings)
{
    struct stat status;
    if (stat(timings->part->path, &status) != 0 || !S_ISREG(status.st_mode)) {
        timings_read_table(timings);
        return;
    }
    if (timings_read_json(timings)) return;

    struct problems *problems = timings->problems;
    const size_t errors = problems->error_count;
    const size_t count = timings->list.count;
    const bool had_rates = timings->has_rates;
    struct problems as_table = {0};
    timings->problems = &as_table;
    const enum table_finding finding = timings_read_table(timings);
    timings->problems = problems;
    const bool may_be_log =
        finding == TABLE_LACKS_COLUMN && timings->column[strspn(timings->column, "0123456789")];
    if (may_be_log) {
        forget_from(timings, count);
        timings->has_rates = had_rates;
        timings_read_log(timings);
    }
    const bool is_log =
        may_be_log && (timings->list.count > count || problems->error_count > errors);
    if (!is_log) problems_move(problems, &as_table);
    if (may_be_log && !is_log)
        problems_error(problems, timings->place,
                       "trace: nor does a line of %s have '%.60s' before a number, as in a log",
                       timings->part->path, timings->column);
    problems_free(&as_table);
}

static bool check_durations(const struct timings *timings, const struct parts *parts)
{
    for (size_t i = 0; i < timings->list.count; i++) {
        const struct timing *timing = &timings->list.items[i];
        const char *path = parts->items[timing->part].path;
        if (timing->unit_ns == 0)
            problems_error(timings->problems, timings->place,
                           "trace: the unit of %s of %s is unknown; give it, as in trace(FILE, "
                           "COLUMN, ms), or end the column's name with it, as in time_ms",
                           timings->origin, path);
        else if (!(timing->amount * (double)timing->unit_ns <= (double)TIME_MAX))
            problems_error(timings->problems, (struct place){path, timing->line},
                           "%s: the time is over the limit of 100 years", timings->origin);
        else
            continue;
        return false;
    }
    return true;
}

/* A worker with a single timestamp has no time, and is left out. */
static struct trace group_by_worker(const struct timings *timings)
{
    const size_t count = timings->list.count;
    const struct timing *list = timings->list.items;
    const size_t named = timings->workers.words.count;
    uint32_t *ranks = vocabulary_ranks(&timings->workers, true);
    struct trace trace = {0, NEW_ARRAY(size_t, named + 1), NEW_UNSET(int64_t, count)};
    for (size_t i = 0; i < count; i++) trace.offsets[ranks[list[i].worker]]++;
    for (size_t w = 1; w <= named; w++) trace.offsets[w] += trace.offsets[w - 1];
    for (size_t i = count; i-- > 0;)
        trace.values_ns[--trace.offsets[ranks[list[i].worker]]] =
            time_from_double(list[i].amount * (double)list[i].unit_ns);
    for (size_t w = 1; w <= named; w++)
        if (trace.offsets[w] > trace.offsets[trace.workers])
            trace.offsets[++trace.workers] = trace.offsets[w];
    free(ranks);
    return trace;
}

static struct trace_facts describe(struct timings *timings, const struct trace_file *file)
{
    const size_t count = timings->list.count;
    const uint32_t workers = file->trace.workers;
    struct text words = {0};
    text_add(&words, "%zu time%s from %s%s", count, plural(count),
             timings->are_moments ? "the gaps, per step, between the moments in "
             : timings->has_rates ? "the reciprocals of the rates in "
                                  : "",
             timings->origin);
    if (workers > 1 || timings->has_worker_column)
        text_add(&words, ", of %u worker%s", workers, plural(workers));
    struct trace_facts facts = {text_copy(timings->name), (int64_t)count, workers, {NO_COUNT}};
    if (file->parts.count > 1) {
        text_add(&words, "; in %zu files", file->parts.count);
    } else if (timings->skipped.first.items) {
        text_add(&words, "%s", timings->skipped_words.items ? timings->skipped_words.items : "");
        facts.skipped = timings->skipped;
        timings->skipped.first.items = NULL;
    }
    facts.description = words.items;
    return facts;
}

static bool read_timings(struct timings *timings, struct parts *parts)
{
    const size_t errors = timings->problems->error_count;
    for (size_t i = 0; i < parts->count; i++) {
        timings->part = &parts->items[i];
        timings->part_number = (uint32_t)i;
        read_part(timings);
        if (timings->problems->error_count > errors) return false;
    }
    if (timings->list.count == 0) {
        problems_error(timings->problems, timings->place, "trace: %s has no time in %s",
                       parts->items[0].path, timings->origin);
        return false;
    }
    timings->are_moments = timings_look_like_moments(timings);
    return (!timings->are_moments || timings_take_gaps(timings, parts)) &&
           check_durations(timings, parts);
}

struct trace_file *trace_file_read(const struct distribution *distribution,
                                   enum decimal_mark decimal, struct place place,
                                   struct problems *problems)
{
    static const char gaps[] = "gaps(";
    char *column = text_copy(distribution->column);
    struct timings timings = {column, distribution->unit_ns, decimal, place, problems};
    const size_t length = strlen(column);
    if (length > sizeof gaps && strncasecmp(column, gaps, strlen(gaps)) == 0 &&
        column[length - 1] == ')') {
        column[length - 1] = '\0';
        timings.column = text_unquote(text_trim(column + strlen(gaps)));
        timings.are_moments = true;
    }
    struct trace_file *file = NEW(struct trace_file);
    if (parts_find(distribution->file, &file->parts, problems) &&
        read_timings(&timings, &file->parts)) {
        file->trace = group_by_worker(&timings);
        file->facts = describe(&timings, file);
    } else {
        trace_file_destroy(file);
        file = NULL;
    }
    vocabulary_free(&timings.workers);
    free(timings.list.items);
    free(timings.name);
    free(timings.origin);
    free(timings.skipped.first.items);
    free(timings.skipped_words.items);
    free(column);
    return file;
}

void trace_file_destroy(struct trace_file *file)
{
    free(file->trace.offsets);
    free(file->trace.values_ns);
    fields_free(TRACE_FIELDS, &file->facts);
    parts_free(&file->parts);
    free(file);
}
