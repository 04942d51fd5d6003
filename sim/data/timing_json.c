/* Times from a profiler's trace in Chrome's format, or from the JSON that TensorBoard exports. Both
 * are one long list. Its items are parsed one by one, since a trace may be gigabytes. */
#include "sim/data/timings.h"
#include "src/base/duration.h"

#include <string.h>

enum { ITEM_BYTES_MAX = 64 * 1000 * 1000 };

struct step_event {
    double start, duration; /* In microseconds. */
    uint64_t line;
    struct label process;
};

struct json_reader {
    struct timings *timings;
    bool is_profile;
    const char *event; /* The name that is looked for; NULL for a profiler's own steps. */
    VECTOR(struct step_event) steps;
    size_t earlier_errors;

    uint64_t line;
    size_t depth;
    size_t list_depth; /* Inside the outermost list; 0 outside any. */
    bool is_in_string, is_escaped, is_in_comment;
    VECTOR(char) item;
};

static bool has_failed(const struct json_reader *reader)
{
    return reader->timings->problems->error_count > reader->earlier_errors;
}

static void fail(const struct json_reader *reader, const char *cause)
{
    problems_error(reader->timings->problems,
                   (struct place){reader->timings->part->path, reader->line}, "%s", cause);
}

static bool is_numbered(const char *name, const char *stem)
{
    const size_t length = strlen(stem);
    name += strspn(name, " ");
    return strncasecmp(name, stem, length) == 0 &&
           (!name[length + strspn(name + length, " ")] || strchr("#[", name[length]));
}

static void take_event(struct json_reader *reader, const json_t *event)
{
    const char *name = json_text_at(event, "name");
    /* PyTorch's name and Paddle's. */
    const bool is_wanted =
        reader->event ? is_numbered(name, reader->event)
                      : is_numbered(name, "ProfilerStep") || is_numbered(name, "ProfileStep");
    /* PyTorch draws each step again beside the GPU's streams. */
    if (!is_wanted || strcmp(json_text_at(event, "ph"), "X") != 0 ||
        strcmp(json_text_at(event, "cat"), "gpu_user_annotation") == 0)
        return;
    const json_t *process = json_object_get(event, "pid");
    struct step_event step = {json_number_at(event, "ts"), json_number_at(event, "dur"),
                              reader->line};
    if (json_is_string(process))
        snprintf(step.process.text, sizeof step.process.text, "%s", json_string_value(process));
    else
        snprintf(step.process.text, sizeof step.process.text, "%.0f", json_number_value(process));
    if (json_is_number(json_object_get(event, "dur")) && step.duration >= 0)
        VECTOR_PUSH(reader->steps, step);
    else
        fail(reader, "a step's dur is missing or negative");
}

/* [wall time, step, value] */
static void take_scalar(struct json_reader *reader, const json_t *scalar)
{
    struct timings *timings = reader->timings;
    const bool wants_value =
        text_equal(timings->column, "value") || text_equal(timings->column, "3");
    const json_t *amount = json_array_get(scalar, wants_value ? 2 : 0);
    const json_t *step = json_array_get(scalar, 1);
    if (!wants_value && !text_alike(timings->column, "wall time") &&
        !text_equal(timings->column, "1"))
        fail(reader, "of TensorBoard's scalars, a trace takes 'Wall time' or 'Value'");
    else if (!json_is_number(amount) || !json_is_number(step) || json_number_value(amount) < 0)
        fail(reader, "a scalar is not [wall time, step, value], with no time negative");
    else
        timings_add(timings,
                    (struct timing){json_number_value(amount), timings->unit_ns,
                                    json_number_value(step), .line = reader->line},
                    NULL);
}

static void take_item(struct json_reader *reader)
{
    VECTOR_PUSH(reader->item, '\0');
    reader->item.count = 0;
    if (reader->is_profile &&
        !strcasestr(reader->item.items, reader->event ? reader->event : "Profile"))
        return;
    json_error_t error;
    json_t *item = json_loads(reader->item.items, JSON_DECODE_INT_AS_REAL, &error);
    if (!item) {
        char *cause = text_format("the JSON is damaged: %s", error.text);
        fail(reader, cause);
        free(cause);
    } else {
        (reader->is_profile ? take_event : take_scalar)(reader, item);
    }
    json_decref(item);
}

static void scan_byte(struct json_reader *reader, char byte)
{
    reader->line += byte == '\n';
    reader->is_in_comment =
        reader->is_in_comment ? byte != '\n' && byte != '\r' : byte == '#' && !reader->is_in_string;
    if (reader->is_in_comment) return;
    const bool opens = !reader->is_in_string && (byte == '{' || byte == '[');
    const bool closes = !reader->is_in_string && (byte == '}' || byte == ']') && reader->depth > 0;
    reader->is_in_string ^= byte == '"' && !reader->is_escaped;
    reader->is_escaped = reader->is_in_string && byte == '\\' && !reader->is_escaped;

    reader->depth += opens;
    if (reader->list_depth > 0 && reader->depth > reader->list_depth)
        VECTOR_PUSH(reader->item, byte);
    if (opens && byte == '[' && reader->list_depth == 0) reader->list_depth = reader->depth;
    if (reader->item.count > ITEM_BYTES_MAX) fail(reader, "an event is limited to 64 MB");
    if (!closes) return;
    if (reader->depth-- == reader->list_depth)
        reader->list_depth = 0;
    else if (reader->list_depth > 0 && reader->depth == reader->list_depth)
        take_item(reader);
}

static int compare_starts(const void *left, const void *right)
{
    const struct step_event *a = left;
    const struct step_event *b = right;
    if (a->start != b->start) return a->start > b->start ? 1 : -1;
    return (a->duration > b->duration) - (a->duration < b->duration);
}

static void add_steps(struct json_reader *reader)
{
    struct timings *timings = reader->timings;
    const char *name = reader->event ? reader->event : "ProfilerStep";
    if (timings->unit_ns > 0 && timings->unit_ns != MICROSECOND)
        problems_error(timings->problems, timings->place,
                       "trace: %s is a profiler's trace, whose unit is us", timings->part->path);
    else if (reader->steps.count == 0)
        problems_error(timings->problems, timings->place,
                       "trace: %s is a profiler's trace with no event '%.60s'; give %s",
                       timings->part->path, name,
                       reader->event ? "another event's name, or dur for the profiler's own steps"
                                     : "the name of the event that spans a step, in place of dur");
    if (has_failed(reader) || !reader->steps.items) return;
    qsort(reader->steps.items, reader->steps.count, sizeof *reader->steps.items, compare_starts);
    for (size_t i = 0; i < reader->steps.count && !has_failed(reader); i++) {
        const struct step_event *step = &reader->steps.items[i];
        char *worker = text_format("%u %s", timings->part_number, step->process.text);
        timings_add(timings, (struct timing){step->duration, MICROSECOND, NAN, .line = step->line},
                    worker);
        free(worker);
    }
    timings_describe(timings, timings->column, text_format("the profiler's %s events", name));
}

static const char *skip_blanks_and_comments(const char *text)
{
    while (*text && (*text == '#' || (unsigned char)*text <= ' ' || (unsigned char)*text >= 0x80))
        text += *text == '#' ? strcspn(text, "\r\n") : 1;
    return text;
}

static void read_items(struct json_reader *reader, struct text_file *file)
{
    struct timings *timings = reader->timings;
    for (struct text_piece piece;
         !has_failed(reader) && (piece = text_file_next_piece(file)).size > 0;)
        for (size_t i = 0; i < piece.size && !has_failed(reader); i++)
            scan_byte(reader, piece.bytes[i]);
    /* Chrome's format lets a bare list go without its closing bracket. */
    if (!has_failed(reader) && reader->depth > (reader->is_profile && reader->list_depth == 1))
        fail(reader, "the JSON is cut short");
    if (has_failed(reader)) return;
    timings->part->hash = text_file_hash(file);
    if (reader->is_profile)
        add_steps(reader);
    else
        timings_describe(timings, timings->column, text_format("column %s", timings->column));
}

bool timings_read_json(struct timings *timings)
{
    struct json_reader reader = {timings, .earlier_errors = timings->problems->error_count,
                                 .line = 1};
    struct text_file *file = text_file_open(timings->part->path, timings->problems);
    if (!file) return true;
    const char *start = skip_blanks_and_comments(text_file_peek(file).bytes);
    const char *second = *start == '[' ? skip_blanks_and_comments(start + 1) : "";
    const char *third = *second == '[' ? skip_blanks_and_comments(second + 1) : "";
    /* In a large job, PyTorch's list of groups puts the events far from the start. */
    reader.is_profile = strstr(start, "\"traceEvents\"") ||
                        (*start == '{' && strstr(start, "\"schemaVersion\"")) ||
                        (*second == '{' && strstr(start, "\"ph\""));
    const bool is_json = reader.is_profile || (*third >= '0' && *third <= '9');
    if (!text_equal(timings->column, "dur") && !text_equal(timings->column, "ProfilerStep"))
        reader.event = timings->column;
    if (is_json) read_items(&reader, file);
    text_file_close(file);
    free(reader.steps.items);
    free(reader.item.items);
    return is_json || has_failed(&reader);
}
