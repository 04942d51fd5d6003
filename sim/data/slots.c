/* Paddle's slots: "click:0 dense_feature:0.1 dense_feature:0.4 1:737395 2:210498 ...". */
#include "sim/data/readers.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <xxhash.h>

struct slot_reader {
    struct schema *schema;
    struct raw_rows *raw_rows;
    struct vocabulary ignored;
    bool *is_seen; /* Of the ignored. */
};

static bool is_label(struct schema *schema, const char *name)
{
    const char *wanted = schema->label ? schema->label : schema->scenario->data.label;
    if (wanted ? !text_equal(name, wanted)
               : !text_equal(name, "click") && !text_equal(name, "label"))
        return false;
    if (!schema->label) schema->label = text_copy(name);
    return true;
}

/* An id that is no number, such as Criteo's 68fd1e64, is hashed. */
static char *read_id(const char *name, const char *text, uint64_t *id)
{
    const char *digits = text + (*text == '-');
    if (!*text) return numeral_complaint(text, NUMERAL_NONE);
    if (*digits && !digits[strspn(digits, "0123456789")]) {
        errno = 0;
        *id = strtoull(text, NULL, 10);
        return errno == 0 ? NULL : text_format("the id %.40s is over the limit of 64 bits", text);
    }
    if (strpbrk(text, ".,") && numeral_survey(text, &(struct notation){0}))
        return text_format("'%.40s' is no id; if '%.40s' holds quantities, start its name with "
                           "'dense'",
                           text, name);
    *id = XXH3_64bits(text, strlen(text));
    return NULL;
}

static char *add_id(const struct slot_reader *reader, const char *name, const char *text)
{
    struct schema *schema = reader->schema;
    struct raw_rows *raw_rows = reader->raw_rows;
    const uint32_t slot = schema->is_settled ? vocabulary_find(&schema->slots, name)
                                             : vocabulary_add(&schema->slots, name);
    if (slot == NO_WORD) return text_format("the training file has no slot '%.40s'", name);
    if (slot >= SLOTS_MAX) return text_copy("a file is limited to 10,000 slots");
    uint64_t id = 0;
    char *wrong = read_id(name, text, &id);
    if (wrong || !SOURCE_RESERVE(&raw_rows->source, raw_rows->keys, 1) ||
        !SOURCE_RESERVE(&raw_rows->source, raw_rows->ids, 1))
        return wrong;
    VECTOR_PUSH(raw_rows->keys, slot);
    VECTOR_PUSH(raw_rows->ids, id);
    return NULL;
}

static char *read_pair(const struct slot_reader *reader, const char *name, const char *text)
{
    struct schema *schema = reader->schema;
    struct raw_rows *raw_rows = reader->raw_rows;
    if (!text || !*name) return text_format("'%.40s' is not a name:value pair", name);
    if (is_label(schema, name)) {
        if (raw_rows->labels.count > raw_rows->row_ends.count)
            return text_copy("the label is repeated");
        if (!schema->is_settled && raw_rows->labels.count == 0)
            schema->has_text_labels = !numeral_survey(text, &(struct notation){0});
        return raw_rows_add_label(schema, raw_rows, text);
    }
    const uint32_t ignored =
        reader->ignored.words.count > 0 ? vocabulary_find(&reader->ignored, name) : NO_WORD;
    if (ignored != NO_WORD) {
        reader->is_seen[ignored] = true;
        return NULL;
    }
    if (strncasecmp(name, "dense", 5) != 0) return add_id(reader, name, text);
    if (!SOURCE_RESERVE(&raw_rows->source, raw_rows->values, 1)) return NULL;
    return raw_rows_read_value(raw_rows, text, &raw_rows->values.items[raw_rows->values.count++]);
}

static bool read_row(const struct slot_reader *reader, char *line)
{
    struct schema *schema = reader->schema;
    struct raw_rows *raw_rows = reader->raw_rows;
    struct source *source = &raw_rows->source;
    const size_t first = raw_rows->values.count;
    char *value = NULL;
    const char *name = NULL;
    for (size_t item = 1; !source_failed(source) && (name = pairs_next(&line, &value)); item++) {
        char *wrong = read_pair(reader, name, value);
        if (wrong) source_refuse(source, "column %zu (%.40s): %s", item, name, wrong);
        free(wrong);
    }
    if (source_failed(source)) return false;
    if (raw_rows->labels.count == raw_rows->row_ends.count) {
        const char *label = schema->label ? schema->label : schema->scenario->data.label;
        return source_refuse(source, "the label '%.40s' is missing; [data] label gives its name",
                             label ? label : "click");
    }
    const size_t features = raw_rows->values.count - first;
    if (!schema->is_settled && raw_rows->row_ends.count == 0) schema->features = (uint32_t)features;
    if (features != schema->features)
        return source_refuse(source, "the row has %zu dense value%s, but the first has %u",
                             features, plural(features), schema->features);
    return pairs_end_row(raw_rows);
}

static void settle_ignored(const struct slot_reader *reader)
{
    const struct source *source = &reader->raw_rows->source;
    for (size_t i = 0; i < reader->ignored.words.count; i++) {
        const char *name = reader->ignored.words.items[i];
        VECTOR_PUSH(reader->schema->ignored, text_copy(name));
        if (!reader->is_seen[i])
            problems_error(source->problems,
                           scenario_place(reader->schema->scenario, "data", "ignore"),
                           "ignore: %s has no slot '%.60s' to leave out", source->place.file, name);
    }
}

void slots_read(struct schema *schema, struct raw_rows *raw_rows)
{
    struct slot_reader reader = {schema, raw_rows};
    char *list = schema->scenario->data.ignore ? text_copy(schema->scenario->data.ignore) : NULL;
    for (char *rest = list; rest;)
        vocabulary_add(&reader.ignored, text_unquote(text_split(&rest, ',')));
    free(list);
    reader.is_seen = NEW_ARRAY(bool, reader.ignored.words.count);

    pairs_begin(&raw_rows->source);
    for (char *line; (line = pairs_next_line(&raw_rows->source));) read_row(&reader, line);
    if (!schema->is_settled && !source_failed(&raw_rows->source)) settle_ignored(&reader);
    free(reader.is_seen);
    vocabulary_free(&reader.ignored);
}
