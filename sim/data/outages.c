#include "sim/data/outages.h"

#include "sim/data/headroom.h"
#include "sim/data/table.h"
#include "sim/data/timings.h"
#include "sim/scenario/quantity.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <string.h>

static const double SINCE_1970_LEAST_NS = 1e18;
static const double JSON_BYTES_PER_BYTE = 10;

static const char *const MACHINE_NAMES[] = {"node", "node_id", "machine", "host", "hostname", NULL};

/* A machine goes down, or comes back. */
struct change {
    double time_ns;
    uint32_t machine;
    bool goes_down;
};

struct outage_reader {
    int64_t unit_ns;
    struct notation *notation;
    struct vocabulary machines;
    VECTOR(struct change) changes;
};

/* These return what is wrong, in a new string, or NULL. */

static char *scale(const struct outage_reader *reader, double amount, const char *name, double *ns)
{
    const int64_t unit_ns = reader->unit_ns > 0 ? reader->unit_ns : timings_unit_in_name(name);
    *ns = amount * (double)unit_ns;
    if (unit_ns == 0)
        return text_copy(
            "the unit of the times is unknown; give it in the [fault], as in unit = s");
    return *ns >= 0 && *ns < 5e18 ? NULL : text_format("the time %g is out of range", amount);
}

static char *read_time(const struct outage_reader *reader, const char *text, const char *name,
                       double *ns)
{
    double amount = 0;
    const enum numeral_status status = numeral_read(text, reader->notation, &amount);
    if (status == NUMERAL_READ) return scale(reader, amount, name, ns);
    if (timings_parse_date(text, &amount)) {
        *ns = amount * SECOND;
        return *ns >= SINCE_1970_LEAST_NS ? NULL : text_copy("dates must be after 2001");
    }
    struct text why = {0};
    int64_t duration_ns = 0;
    const bool has_own_unit =
        status == NUMERAL_NONE && *text && parse_duration(text, &duration_ns, &why);
    free(why.items);
    *ns = (double)duration_ns;
    return has_own_unit ? NULL : numeral_complaint(text, status);
}

static void add_change(struct outage_reader *reader, const char *machine, double ns, bool goes_down)
{
    const uint32_t number = vocabulary_add(&reader->machines, machine);
    if (isfinite(ns)) VECTOR_PUSH(reader->changes, (struct change){ns, number, goes_down});
}

static char *add_outage(struct outage_reader *reader, const char *machine, double start_ns,
                        double end_ns)
{
    if (end_ns < start_ns) return text_copy("the outage ends before it starts");
    add_change(reader, machine, start_ns, true);
    add_change(reader, machine, end_ns, false);
    return NULL;
}

/* "start", "start_time", "Start (s)" and so on. */
static size_t column_beginning(const struct table *table, const char *word)
{
    const size_t length = strlen(word);
    size_t found = table_named(table, word);
    for (size_t i = 0; i < table->names.filled && found == NO_COLUMN; i++)
        if (strncasecmp(table_name(table, i), word, length) == 0 &&
            strchr("_ ([", table_name(table, i)[length]))
            found = i;
    return found;
}

static void read_row(struct outage_reader *reader, struct table *table, const size_t columns[3])
{
    char *const *cells = table->row.items;
    double ns[3] = {0, 0, INFINITY};
    char *wrong =
        numeral_is_missing(cells[columns[0]]) ? numeral_complaint("", NUMERAL_NONE) : NULL;
    size_t at = 0;
    while (!wrong && ++at < 3) {
        const char *cell = cells[columns[at]];
        const bool is_for_good = at == 2 && (numeral_is_missing(cell) || text_equal(cell, "never"));
        if (!is_for_good) wrong = read_time(reader, cell, table_name(table, columns[at]), &ns[at]);
    }
    if (!wrong) wrong = add_outage(reader, cells[columns[0]], ns[1], ns[2]);
    if (wrong) table_refuse_cell(table, columns[MIN(at, 2)], wrong);
}

static uint64_t read_table(struct outage_reader *reader, const char *path, struct place place,
                           struct problems *problems)
{
    struct source source;
    struct table table = {0};
    const struct dialect_hints hints = {.column = "start", .allows_gaps = true};
    if (source_open(&source, path, reader->notation->stated, problems) &&
        table_open(&table, &source, hints)) {
        size_t columns[3] = {NO_COLUMN, column_beginning(&table, "start"),
                             column_beginning(&table, "end")};
        for (const char *const *name = MACHINE_NAMES; *name && columns[0] == NO_COLUMN; name++)
            columns[0] = table_named(&table, *name);
        static const char *const names[] = {"node", "start", "end"};
        for (size_t i = 0; i < 3 && !source_failed(&source); i++)
            if (columns[i] == NO_COLUMN)
                columns[i] = table.names.filled == 0 && table.dialect.width == 3
                                 ? i
                                 : table_find(&table, names[i], "history", place);
        *reader->notation = source.notation;
        while (table_next(&table)) read_row(reader, &table, columns);
    }
    const uint64_t hash = source.parts.count > 0 ? source.parts.items[0].hash : 0;
    table_close(&table);
    source_close(&source);
    return hash;
}

/* The value of the first key that is there, or NULL. */
static const json_t *member(const json_t *event, const char *const *keys)
{
    while (*keys && !json_object_get(event, *keys)) keys++;
    return *keys ? json_object_get(event, *keys) : NULL;
}

#define MEMBER(event, ...) member(event, (const char *const[]){__VA_ARGS__, NULL})

static char *read_json_time(const struct outage_reader *reader, const json_t *time, double *ns)
{
    if (json_is_number(time)) return scale(reader, json_number_value(time), "", ns);
    return json_is_string(time) ? read_time(reader, json_string_value(time), "", ns)
                                : text_copy("it has no time: event_time, time, or start and end");
}

static char *read_event(struct outage_reader *reader, const json_t *event)
{
    const json_t *node = member(event, MACHINE_NAMES);
    const struct label number = label_count((uint64_t)json_integer_value(node));
    const char *machine = json_is_integer(node) ? number.text : json_string_value(node);
    if (!machine) return text_copy("it names no machine: node or node_id");
    double ns[2] = {0, INFINITY};
    const json_t *start = MEMBER(event, "start", "start_time");
    const json_t *end = MEMBER(event, "end", "end_time");
    char *wrong = read_json_time(
        reader, start ? start : MEMBER(event, "event_time", "time", "timestamp"), ns);
    if (!wrong && start && end && !json_is_null(end)) wrong = read_json_time(reader, end, &ns[1]);
    if (wrong || start) return wrong ? wrong : add_outage(reader, machine, ns[0], ns[1]);

    const char *type = json_string_value(MEMBER(event, "event_type", "event", "type"));
    const bool goes_down = type && (strcasestr(type, "start") || text_equal(type, "down"));
    if (!goes_down && !(type && (strcasestr(type, "end") || text_equal(type, "up"))))
        return text_copy("its event_type is neither fault_start nor fault_end");
    add_change(reader, machine, ns[0], goes_down);
    return NULL;
}

static void read_events(struct outage_reader *reader, const char *text, const char *path,
                        struct problems *problems)
{
    json_error_t error;
    json_t *root = json_loads(text, 0, &error);
    const json_t *events = json_is_object(root) ? json_object_get(root, "events") : root;
    if (!json_is_array(events))
        problems_error(problems, (struct place){path, root ? 0 : (uint64_t)MAX(error.line, 0)},
                       "this is not a JSON list of events%s%s", root ? "" : ": ",
                       root ? "" : error.text);
    char *wrong = NULL;
    for (size_t i = 0; i < json_array_size(events) && !wrong; i++) {
        wrong = read_event(reader, json_array_get(events, i));
        if (wrong) problems_error(problems, (struct place){path, 0}, "event %zu: %s", i + 1, wrong);
    }
    free(wrong);
    json_decref(root);
}

/* False, with no error, if the file is no JSON. */
static bool read_json(struct outage_reader *reader, const char *path, uint64_t *hash,
                      struct problems *problems)
{
    const size_t errors = problems->error_count;
    struct text_file *file = text_file_open(path, problems);
    if (!file) return true;
    struct text text = {0};
    bool is_json = true;
    for (const char *line; is_json && (line = text_file_next(file));) {
        line += strspn(line, " \t");
        if (text.count == 0 && *line && *line != '#') is_json = *line == '[' || *line == '{';
        if (text.count > 0 || (*line && *line != '#'))
            text_add(&text, "%s\n", *line == '#' ? "" : line);
    }
    is_json &= text.count > 0;
    if (is_json && problems->error_count == errors &&
        headroom_allows((double)text.count * JSON_BYTES_PER_BYTE, problems, (struct place){path, 0},
                        "the events"))
        read_events(reader, text.items, path, problems);
    *hash = text_file_hash(file);
    text_file_close(file);
    free(text.items);
    return is_json || problems->error_count > errors;
}

/* At one time, going down comes first, so that outages that touch become one. */
static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left;
    const struct change *b = right;
    if (a->machine != b->machine) return a->machine > b->machine ? 1 : -1;
    if (a->time_ns != b->time_ns) return a->time_ns > b->time_ns ? 1 : -1;
    return b->goes_down - a->goes_down;
}

/* A machine is down while it has any fault. An end with no start is passed over. */
static struct outages *merge(struct outage_reader *reader)
{
    struct change *changes = reader->changes.items;
    const size_t count = reader->changes.count;
    ASSERT(count > 0 && changes);
    double origin_ns = INFINITY;
    for (size_t i = 0; i < count; i++) origin_ns = MIN(origin_ns, changes[i].time_ns);
    if (origin_ns < SINCE_1970_LEAST_NS) origin_ns = 0;
    qsort(changes, count, sizeof *changes, compare_changes);

    struct outages *outages = NEW(struct outages);
    outages->machines = (uint32_t)reader->machines.words.count;
    outages->offsets = NEW_ARRAY(size_t, (size_t)outages->machines + 1);
    outages->list = NEW_UNSET(struct outage, count);
    for (size_t i = 0, kept = 0, faults = 0; i < count; i++) {
        const int64_t ns = MIN(TIME_MAX, time_from_double(changes[i].time_ns - origin_ns));
        if (i > 0 && changes[i].machine != changes[i - 1].machine) faults = 0;
        if (changes[i].goes_down && faults++ == 0)
            outages->list[kept++] = (struct outage){ns, NEVER};
        if (!changes[i].goes_down && faults > 0 && --faults == 0)
            outages->list[kept - 1].end_ns = ns;
        outages->offsets[changes[i].machine + 1] = kept;
    }
    return outages;
}

struct outages *outages_read(const char *path, int64_t unit_ns, enum decimal_mark decimal,
                             struct place place, struct problems *problems)
{
    const size_t errors = problems->error_count;
    struct outage_reader reader = {unit_ns, &(struct notation){.stated = decimal}};
    uint64_t hash = 0;
    if (!read_json(&reader, path, &hash, problems))
        hash = read_table(&reader, path, place, problems);
    if (problems->error_count == errors && reader.changes.count == 0)
        problems_error(problems, (struct place){path, 0}, "the history has no outage");
    struct outages *outages = problems->error_count == errors ? merge(&reader) : NULL;
    if (outages) outages->hash = hash;
    vocabulary_free(&reader.machines);
    free(reader.changes.items);
    return outages;
}

void outages_destroy(struct outages *outages)
{
    free(outages->offsets);
    free(outages->list);
    free(outages);
}
