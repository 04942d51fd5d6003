#include "sim/evidence/json_stream.h"

#include "src/base/fatal.h"

#include <yajl/yajl_parse.h>

enum {
    CHUNK_BYTES = 1 << 16,
    TOKEN_BYTES_MAX = 16 * 1000 * 1000,
    DIGITS_MAX = 40,
    SAFE_DIGITS = 18
};

struct json_builder {
    struct datum_arena *arena;
    json_filter *filter;
    VECTOR(struct datum) stack;
    struct {
        size_t first; /* On the stack. */
        struct datum_mark mark;
        bool is_list;
    } open[DATUM_DEPTH_MAX];
    size_t depth;
    size_t idle_bytes; /* Fed since the last value. */
    const char *failure;
};

static int push(struct json_builder *self, struct datum datum)
{
    VECTOR_PUSH(self->stack, datum);
    self->idle_bytes = 0;
    if (self->arena->total + self->stack.count * sizeof datum > DATUM_BYTES_MAX)
        self->failure = "a file's data is limited to 1 GB of memory";
    return !self->failure;
}

static int on_null(void *self)
{
    return push(self, (struct datum){DATUM_NONE});
}

static int on_boolean(void *self, int value)
{
    return push(self, (struct datum){DATUM_INTEGER, .integer = value});
}

/* A time in nanoseconds needs all 64 bits, so integers do not pass through a double. */
static int on_number(void *self, const char *number, size_t length)
{
    /* Most are small and whole, and strtoll would take as long as all the rest of the reading. */
    int64_t small = 0;
    size_t at = 0;
    for (; at < MIN(length, SAFE_DIGITS) && number[at] >= '0' && number[at] <= '9'; at++)
        small = 10 * small + (number[at] - '0');
    if (at == length) return push(self, (struct datum){DATUM_INTEGER, .integer = small});
    char digits[DIGITS_MAX + 1] = "";
    memcpy(digits, number, MIN(length, DIGITS_MAX));
    char *end = NULL;
    const int64_t integer = strtoll(digits, &end, 10);
    return push(self, *end ? (struct datum){DATUM_REAL, .real = strtod(digits, NULL)}
                           : (struct datum){DATUM_INTEGER, .integer = integer});
}

static int on_string(void *context, const unsigned char *string, size_t length)
{
    struct json_builder *self = context;
    char *copy = memcpy(datum_allocate(self->arena, length), string, length);
    return push(self, (struct datum){DATUM_STRING, (uint32_t)length, .string = copy});
}

static int begin(struct json_builder *self, bool is_list)
{
    if (self->depth == DATUM_DEPTH_MAX) {
        self->failure = "JSON is limited to 64 levels of nesting";
        return false;
    }
    const struct datum_arena *arena = self->arena;
    self->open[self->depth].first = self->stack.count;
    self->open[self->depth].mark = (struct datum_mark){arena->at, arena->used, arena->total};
    self->open[self->depth++].is_list = is_list;
    return true;
}

static int on_begin_dict(void *self)
{
    return begin(self, false);
}

static int on_begin_list(void *self)
{
    return begin(self, true);
}

static int on_end(void *context)
{
    struct json_builder *self = context;
    const size_t level = --self->depth;
    const size_t first = self->open[level].first;
    const struct datum made =
        datum_new_list(self->arena, self->open[level].is_list ? DATUM_LIST : DATUM_DICT);
    if (self->stack.count > first)
        datum_append(self->arena, made, self->stack.items + first, self->stack.count - first);
    self->stack.count = first;
    const bool is_item =
        made.type == DATUM_DICT && (level == 1 || level == 2) && self->open[level - 1].is_list;
    if (!is_item || self->filter(made)) return push(self, made);
    datum_rewind(self->arena, self->open[level].mark);
    return true;
}

static const yajl_callbacks CALLBACKS = {.yajl_null = on_null,
                                         .yajl_boolean = on_boolean,
                                         .yajl_number = on_number,
                                         .yajl_string = on_string,
                                         .yajl_start_map = on_begin_dict,
                                         .yajl_map_key = on_string,
                                         .yajl_end_map = on_end,
                                         .yajl_start_array = on_begin_list,
                                         .yajl_end_array = on_end};

char *json_stream_parse(const char *head, size_t size, struct byte_stream *stream,
                        json_filter *filter, struct datum_arena *arena, struct datum *top)
{
    struct json_builder self = {arena, filter};
    yajl_handle parser = yajl_alloc(&CALLBACKS, NULL, &self);
    if (!parser) fatal_environment("out of memory");
    yajl_config(parser, yajl_dont_validate_strings,
                1); /* Profilers copy names as they find them. */
    char *chunk = NEW_UNSET(char, CHUNK_BYTES);
    size_t offset = 0;
    char *why = NULL;
    for (const char *bytes = head; size > 0 && !why; bytes = chunk) {
        self.idle_bytes += size;
        if (yajl_parse(parser, (const unsigned char *)bytes, size) != yajl_status_ok)
            why =
                text_format("%s, at byte %zu", self.failure ? self.failure : "the JSON is damaged",
                            offset + yajl_get_bytes_consumed(parser));
        else if (self.idle_bytes > TOKEN_BYTES_MAX)
            why = text_copy("a string in JSON is limited to 16 MB");
        offset += size;
        size = why ? 0 : byte_stream_read(stream, chunk, CHUNK_BYTES);
    }
    if (!why && (yajl_complete_parse(parser) != yajl_status_ok || self.stack.count != 1))
        why = text_format("the JSON is cut short, at byte %zu", offset);
    if (!why) *top = self.stack.items[0];
    yajl_free(parser);
    free(chunk);
    free(self.stack.items);
    return why;
}
