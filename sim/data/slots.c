/* Click data whose values have names: Paddle's slots and MultiSlot, id:slot words, and libffm. */
#include "sim/data/readers.h"
#include "sim/data/words.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

struct slot_reader {
    struct schema *schema;
    struct raw_rows *raw_rows;
    struct words words;
    VECTOR(uint32_t) names; /* Of the words. */
    VECTOR(bool) is_filled; /* Of the row's features. */
};

static struct slot_name *name_of(const struct slot_reader *reader, size_t word)
{
    return &reader->schema->names.list.items[reader->names.items[word]];
}

/* An id that is no number, such as Criteo's 68fd1e64, is hashed. */
static char *read_id(const struct word *word, uint64_t *id)
{
    const char *text = word->value;
    const char *digits = text + (*text == '-');
    if (!*text) return numeral_complaint(text, NUMERAL_NONE);
    if (*digits && !digits[strspn(digits, "0123456789")]) {
        errno = 0;
        *id = strtoull(text, NULL, 10);
        return errno == 0 ? NULL : text_format("the id %.40s is over the limit of 64 bits", text);
    }
    if (strpbrk(text, ".,") && slot_names_is_quantity(text))
        return text_format("'%.40s' is no id; if '%.40s' holds quantities, name it in [data] "
                           "features_from",
                           text, word->name);
    *id = XXH3_64bits(text, strlen(text));
    return NULL;
}

static char *add_id(const struct slot_reader *reader, const struct word *word,
                    struct slot_name *name)
{
    struct schema *schema = reader->schema;
    struct raw_rows *raw_rows = reader->raw_rows;
    if (name->slot == 0 && schema->is_settled) {
        /* Named slots are few, so a new name is a slip. Numbered ones are many, and some rare. */
        if (schema->format == FORMAT_SLOTS)
            return text_format("the training file has no slot '%.40s'", word->name);
        problems_warning(raw_rows->source.problems, raw_rows->source.place,
                         "the training file has no slot %.40s, so its ids are left out",
                         word->name);
        name->role = NAME_IGNORED;
        return NULL;
    }
    if (name->slot == 0) name->slot = vocabulary_add(&schema->slots, word->name) + 1;
    if (name->slot > SLOTS_MAX) return text_copy("a file is limited to 10,000 slots");
    uint64_t id = 0;
    char *wrong = read_id(word, &id);
    if (wrong || !raw_rows_add_id(raw_rows, name->slot - 1, id) || !word->weight) return wrong;
    return raw_rows_weigh_id(raw_rows, raw_rows->ids.count - 1, word->weight);
}

/* The first row gives the features their order, which the others need not keep. */
static char *add_feature(struct slot_reader *reader, size_t word, size_t earlier)
{
    const struct schema *schema = reader->schema;
    struct raw_rows *raw_rows = reader->raw_rows;
    float *values = raw_rows->values.items + raw_rows->values.count - schema->features;
    const uint32_t *order = schema->feature_order.items;
    const uint32_t name = reader->names.items[word];
    size_t at = earlier;
    if (order[at] != name || reader->is_filled.items[at] ||
        (at > 0 && !reader->is_filled.items[at - 1]))
        for (at = 0; at < schema->features && (order[at] != name || reader->is_filled.items[at]);)
            at++;
    if (at == schema->features) return text_copy("the first row has fewer values of this name");
    reader->is_filled.items[at] = true;
    return raw_rows_read_value(raw_rows, reader->words.items[word].value, &values[at]);
}

static char *add_label(const struct slot_reader *reader, const struct word *word)
{
    struct schema *schema = reader->schema;
    struct raw_rows *raw_rows = reader->raw_rows;
    if (raw_rows->labels.count > raw_rows->row_ends.count)
        return text_copy("the label is repeated");
    if (!schema->is_settled && raw_rows->labels.count == 0)
        schema->has_text_labels = !numeral_survey(word->value, &(struct notation){0});
    return raw_rows_add_label(schema, raw_rows, word->value);
}

static bool refuse_word(const struct slot_reader *reader, size_t at, char *cause)
{
    const struct word *word = &reader->words.items[at];
    source_refuse(&reader->raw_rows->source, "column %zu (%s%.40s): %s", word->column,
                  reader->schema->format == FORMAT_MULTISLOT ? "group " : "", word->name, cause);
    free(cause);
    return false;
}

/* The k-th weight of a name goes with the k-th id of its slot, among the ids from `first` on. */
static bool weigh_ids(const struct slot_reader *reader, uint32_t weights, size_t first)
{
    struct raw_rows *raw_rows = reader->raw_rows;
    const struct slot_names *names = &reader->schema->names;
    const uint32_t weighed = names->list.items[weights].weighs;
    if (names->list.items[weighed].role != NAME_SLOT) return true;
    const uint32_t slot = names->list.items[weighed].slot - 1;
    for (size_t id = first, word = 0;; id++, word++) {
        while (id < raw_rows->keys.count && raw_rows->keys.items[id] != slot) id++;
        while (word < reader->names.count && reader->names.items[word] != weights) word++;
        if (id == raw_rows->keys.count && word == reader->names.count) return true;
        if (id == raw_rows->keys.count || word == reader->names.count)
            return source_refuse(
                &raw_rows->source, "the row has %s weights in '%.40s' than ids in '%.40s'",
                word == reader->names.count ? "fewer" : "more",
                names->vocabulary.words.items[weights], names->vocabulary.words.items[weighed]);
        char *wrong = raw_rows_weigh_id(raw_rows, id, reader->words.items[word].value);
        if (wrong) return refuse_word(reader, word, wrong);
    }
}

/* Looks up the words' names, and makes room for the features. */
static bool begin_row(struct slot_reader *reader)
{
    struct schema *schema = reader->schema;
    struct raw_rows *raw_rows = reader->raw_rows;
    const bool is_first = !schema->is_settled && raw_rows->row_ends.count == 0;
    size_t features = 0;
    reader->names.count = 0;
    for (size_t i = 0; i < reader->words.count; i++) {
        VECTOR_PUSH(reader->names, slot_names_find(&schema->names, reader->words.items[i].name));
        name_of(reader, i)->is_seen = true;
        if (name_of(reader, i)->role != NAME_FEATURE) continue;
        features++;
        if (is_first) VECTOR_PUSH(schema->feature_order, reader->names.items[i]);
    }
    if (is_first) {
        schema->features = (uint32_t)features;
        schema->groups = reader->words.groups;
    }
    if (reader->words.groups != schema->groups)
        return source_refuse(&raw_rows->source, "the row has %zu group%s, but the first has %zu",
                             reader->words.groups, plural(reader->words.groups), schema->groups);
    if (features != schema->features)
        return source_refuse(&raw_rows->source,
                             "the row has %zu dense value%s, but the first has %u", features,
                             plural(features), schema->features);
    if (!SOURCE_RESERVE(&raw_rows->source, raw_rows->values, features)) return false;
    raw_rows->values.count += features;
    VECTOR_RESERVE(reader->is_filled, features + 1);
    memset(reader->is_filled.items, 0, features);
    return true;
}

static bool read_row(struct slot_reader *reader, char *line)
{
    struct schema *schema = reader->schema;
    struct raw_rows *raw_rows = reader->raw_rows;
    struct source *source = &raw_rows->source;
    char *wrong = words_cut(&reader->words, line, schema->format);
    if (wrong) source_refuse(source, "%s", wrong);
    free(wrong);
    if (source_failed(source) || !begin_row(reader)) return false;

    const size_t first_id = raw_rows->ids.count;
    for (size_t i = 0, features = 0; i < reader->words.count; i++) {
        struct slot_name *name = name_of(reader, i);
        wrong = name->role == NAME_LABEL     ? add_label(reader, &reader->words.items[i])
                : name->role == NAME_FEATURE ? add_feature(reader, i, features++)
                : name->role == NAME_SLOT    ? add_id(reader, &reader->words.items[i], name)
                                             : NULL;
        if (wrong) return refuse_word(reader, i, wrong);
        if (source_failed(source)) return false;
    }
    if (raw_rows->labels.count == raw_rows->row_ends.count)
        return source_refuse(source, "the label '%.40s' is missing; [data] label gives its name",
                             schema->label);
    for (uint32_t i = 0; i < schema->names.list.count; i++)
        if (schema->names.list.items[i].role == NAME_WEIGHT && !weigh_ids(reader, i, first_id))
            return false;
    return raw_rows_end_row(raw_rows);
}

void slots_read(struct schema *schema, struct raw_rows *raw_rows)
{
    struct source *source = &raw_rows->source;
    struct slot_names *names = &schema->names;
    pairs_begin(source);
    if (!schema->is_settled) {
        if (!slot_names_survey(names, source, schema->format, &schema->scenario->data)) return;
        schema->label = text_copy(names->vocabulary.words.items[names->label]);
    }
    struct slot_reader reader = {schema, raw_rows};
    for (char *line; (line = pairs_next_line(source));) read_row(&reader, line);
    words_free(&reader.words);
    free(reader.names.items);
    free(reader.is_filled.items);
    if (schema->is_settled || source_failed(source) || raw_rows->labels.count == 0) return;

    slot_names_check_seen(names, source, schema->scenario);
    for (size_t i = 0; i < names->list.count; i++)
        if (names->list.items[i].role == NAME_IGNORED)
            VECTOR_PUSH(schema->ignored, text_copy(names->vocabulary.words.items[i]));
}
