#include "sim/data/source.h"

#include "sim/data/headroom.h"

#include <inttypes.h>
#include <string.h>

enum { SAMPLE_LINES = 500, SAMPLE_LINES_LEAST = 8, SAMPLE_BYTES = 1 << 20, JOINED_LINES_MAX = 200 };

bool source_refuse(struct source *source, const char *format, ...)
{
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&message, format, arguments);
    va_end(arguments);
    problems_error(source->problems, source->place, "%s", message.items);
    free(message.items);
    return false;
}

void source_skip(struct source *source)
{
    size_t at = MIN(source->skipped_count, SKIPPED_LISTED);
    source->skipped_count++;
    for (; at > 0 && source->skipped[at - 1] > source->place.line; at--)
        if (at < SKIPPED_LISTED) source->skipped[at] = source->skipped[at - 1];
    if (at < SKIPPED_LISTED) source->skipped[at] = source->place.line;
}

/* A quote opens only at the start of a cell, which leaves a title's 5" alone. */
static bool ends_inside_quotes(const char *line, bool starts_inside)
{
    bool is_inside = starts_inside;
    for (const char *c = strchr(line, '"'); c; c = strchr(c + 1, '"')) {
        if (is_inside && c[1] == '"')
            c++;
        else
            is_inside = !is_inside && (c == line || strchr(",;|\t", c[-1]));
    }
    return is_inside;
}

static char *join_quoted_lines(struct source *source, const char *first)
{
    source->joined.count = 0;
    text_add(&source->joined, "%s", first);
    for (size_t count = 1; count < JOINED_LINES_MAX && source->joined.count < LINE_BYTES_MAX;
         count++) {
        const char *line = text_file_next(source->file);
        if (!line) break;
        text_add(&source->joined, " %s", line);
        if (!ends_inside_quotes(line, true)) return source->joined.items;
    }
    if (!source_failed(source)) source_refuse(source, "a quote opens here and is not closed");
    return NULL;
}

/* A spreadsheet saves an empty row as its separators, and a pasted table may keep its fence. */
static bool is_blank(const char *line)
{
    return !*line || !line[strspn(line, " \t\f,;|\"`")];
}

static char *read_part_line(struct source *source)
{
    while (!source_failed(source) && (source->file || source->parts_opened < source->parts.count)) {
        if (!source->file) {
            source->file =
                text_file_open(source->parts.items[source->parts_opened++].path, source->problems);
            continue;
        }
        char *line = text_file_next(source->file);
        if (line) return line;
        source->parts.items[source->parts_opened - 1].hash = text_file_hash(source->file);
        text_file_close(source->file);
        source->file = NULL;
    }
    return NULL;
}

static char *read_line(struct source *source)
{
    for (char *line; (line = read_part_line(source));) {
        source->place = text_file_place(source->file);
        if (is_blank(line))
            source_skip(source);
        else
            return line[0] != '#' && ends_inside_quotes(line, false)
                       ? join_quoted_lines(source, line)
                       : line;
    }
    return NULL;
}

bool source_open(struct source *source, const char *path, enum decimal_mark decimal,
                 struct problems *problems)
{
    *source = (struct source){.path = path,
                              .problems = problems,
                              .earlier_errors = problems->error_count,
                              .place = {path, 0},
                              .notation = {.stated = decimal}};
    if (!parts_find(path, &source->parts, problems)) return false;
    size_t bytes = 0;
    while (source->sample.count < SAMPLE_LINES &&
           (bytes < SAMPLE_BYTES || source->sample.count < SAMPLE_LINES_LEAST)) {
        const char *line = read_line(source);
        if (!line) break;
        bytes += strlen(line);
        VECTOR_PUSH(source->sample, (struct source_line){text_copy(line), source->place});
    }
    source->place = (struct place){path, 0};
    if (source_failed(source)) return false;
    return source->sample.count > 0 || source_refuse(source, "the file is empty");
}

void source_close(struct source *source)
{
    if (source->file) text_file_close(source->file);
    for (size_t i = 0; i < source->sample.count; i++) free(source->sample.items[i].text);
    free(source->sample.items);
    free(source->joined.items);
    parts_free(&source->parts);
}

char *source_next(struct source *source)
{
    if (source_failed(source)) return NULL;
    if (source->sample_taken == source->sample.count) return read_line(source);
    const struct source_line *line = &source->sample.items[source->sample_taken++];
    source->place = line->place;
    return line->text;
}

void *source_grow(struct source *source, void *items, size_t *capacity, size_t needed, size_t size)
{
    /* Large blocks move by remapping, so small steps cost little and waste little. */
    const size_t grown = MAX(needed, *capacity + *capacity / 4 + 1024);
    if (!headroom_allows((double)(grown - *capacity) * (double)size, source->problems,
                         source->place, "on top of those before, the next rows"))
        return items;
    *capacity = grown;
    return memory_resize(items, grown, size);
}

void source_describe_skipped(const struct source *source, struct skipped_lines *skipped,
                             struct text *words)
{
    enum { IN_WORDS = 8 };
    const uint64_t count = source->skipped_count;
    skipped->count = (int64_t)count;
    LIST_OPEN(skipped->first);
    /* A line's number would not say which part it is in. */
    if (source->parts.count > 1) {
        text_add(words, "; in %zu files", source->parts.count);
        if (count > 0) text_add(words, "; skipped %" PRIu64 " line%s", count, plural(count));
        return;
    }
    if (count > 0) text_add(words, "; skipped line%s", plural(count));
    for (size_t i = 0; i < MIN(count, SKIPPED_LISTED); i++) {
        VECTOR_PUSH(skipped->first, (int64_t)source->skipped[i]);
        if (i < IN_WORDS) text_add(words, "%s %" PRIu64, i > 0 ? "," : "", source->skipped[i]);
    }
    if (count > IN_WORDS) text_add(words, " and %" PRIu64 " more", count - IN_WORDS);
}
