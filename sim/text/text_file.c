#include "sim/text/text_file.h"

#include "sim/text/byte_stream.h"
#include "sim/text/encoding.h"
#include "src/base/fatal.h"

#include <iconv.h>
#include <string.h>

enum { CHUNK_BYTES = 1 << 16, DOS_END_OF_FILE = 0x1a };

struct text_file {
    struct byte_stream *stream;
    struct place place;
    struct problems *problems;
    bool failed;

    iconv_t from_wide;    /* NULL unless the file is UTF-16 or UTF-32. */
    iconv_t from_windows; /* NULL until a line is not ASCII. */
    size_t raw_count;
    char raw[CHUNK_BYTES]; /* Read, and not yet in `ready`. */

    struct text ready;
    size_t line_start; /* In `ready`. */
    bool follows_return;
    struct text tidy;
};

static bool fail(struct text_file *file, const char *cause)
{
    if (!file->failed)
        problems_error(file->problems, (struct place){file->place.file, file->place.line + 1}, "%s",
                       cause);
    file->failed = true;
    return false;
}

struct text_file *text_file_open(const char *path, struct problems *problems)
{
    struct byte_stream *stream = byte_stream_open(path, problems);
    if (!stream) return NULL;
    struct text_file *file = NEW(struct text_file);
    file->stream = stream;
    file->place.file = path;
    file->problems = problems;
    text_add(&file->ready, "%s", "");
    file->raw_count = byte_stream_read(stream, file->raw, sizeof file->raw);

    const char *foreign = encoding_foreign_format(file->raw, file->raw_count);
    const char *wide = encoding_wide(file->raw, file->raw_count);
    iconv_t converter = wide ? iconv_open("UTF-8", wide) : NULL;
    const bool can_convert = (intptr_t)converter != -1;
    if (can_convert) file->from_wide = converter;
    if (foreign)
        problems_error(problems, file->place, "cannot be read as text: it is %s", foreign);
    else if (!can_convert)
        problems_environment(problems, file->place, "this system cannot convert %s", wide);
    else if (!byte_stream_failed(stream))
        return file;
    text_file_close(file);
    return NULL;
}

static bool convert_raw(struct text_file *file)
{
    char *from = file->raw;
    char *to = file->ready.items + file->ready.count;
    size_t room = 2 * CHUNK_BYTES;
    iconv(file->from_wide, &from, &file->raw_count, &to, &room);
    file->ready.count = (size_t)(to - file->ready.items);
    memmove(file->raw, from, file->raw_count);
    return from > file->raw ||
           fail(file, "the file starts as UTF-16 or UTF-32, but this is neither");
}

/* Drops the lines that are done with and adds more text. False if there is no more. */
static bool read_more(struct text_file *file)
{
    struct text *ready = &file->ready;
    ready->count -= file->line_start;
    if (file->line_start > 0)
        memmove(ready->items, ready->items + file->line_start, ready->count + 1);
    file->line_start = 0;
    if (ready->count > LINE_BYTES_MAX) return fail(file, "a line is limited to 64 MB");

    file->raw_count += byte_stream_read(file->stream, file->raw + file->raw_count,
                                        sizeof file->raw - file->raw_count);
    file->failed |= byte_stream_failed(file->stream);
    if (file->raw_count == 0 || file->failed) return false;
    VECTOR_RESERVE(*ready, ready->count + 2 * CHUNK_BYTES + 1);
    if (!file->from_wide) {
        memcpy(ready->items + ready->count, file->raw, file->raw_count);
        ready->count += file->raw_count;
        file->raw_count = 0;
    } else if (!convert_raw(file)) {
        return false;
    }
    ready->items[ready->count] = '\0';
    return true;
}

static size_t bytes_ready(const struct text_file *file)
{
    return file->ready.count - file->line_start;
}

char *text_file_next(struct text_file *file)
{
    if (file->failed || (bytes_ready(file) == 0 && !read_more(file))) return NULL;
    if (file->follows_return && file->ready.items[file->line_start] == '\n') file->line_start++;
    size_t length = 0;
    do length += strcspn(file->ready.items + file->line_start + length, "\r\n");
    while (length == bytes_ready(file) && read_more(file));

    char *line = file->ready.items + file->line_start;
    const bool has_ending = length < bytes_ready(file);
    if (has_ending && line[length] == '\0') fail(file, "this is not text: it holds a zero byte");
    file->follows_return = line[length] == '\r';
    file->line_start += length + has_ending;
    if (!has_ending && length > 0 && line[length - 1] == DOS_END_OF_FILE) length--;
    if (file->failed || (length == 0 && !has_ending)) return NULL;
    line[length] = '\0';
    file->place.line++;
    if (encoding_is_ascii(line, length)) return line;
    if (!file->from_windows) file->from_windows = iconv_open("UTF-8", "WINDOWS-1252");
    if ((intptr_t)file->from_windows == -1)
        fatal_environment("this system cannot convert Windows-1252");
    encoding_tidy_line(file->from_windows, line, &file->tidy);
    return file->tidy.items;
}

struct text_piece text_file_peek(struct text_file *file)
{
    if (file->failed || (bytes_ready(file) == 0 && !read_more(file)))
        return (struct text_piece){"", 0};
    return (struct text_piece){file->ready.items + file->line_start, bytes_ready(file)};
}

struct text_piece text_file_next_piece(struct text_file *file)
{
    const struct text_piece piece = text_file_peek(file);
    file->line_start += piece.size;
    return piece;
}

struct place text_file_place(const struct text_file *file)
{
    return file->place;
}

uint64_t text_file_hash(const struct text_file *file)
{
    return byte_stream_hash(file->stream);
}

void text_file_close(struct text_file *file)
{
    if (file->from_wide) iconv_close(file->from_wide);
    if (file->from_windows) iconv_close(file->from_windows);
    byte_stream_close(file->stream);
    free(file->ready.items);
    free(file->tidy.items);
    free(file);
}
