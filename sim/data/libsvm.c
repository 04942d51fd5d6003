/* LIBSVM: "label index:value index:value ...", where a feature that is left out is 0. */
#include "sim/data/readers.h"

#include <string.h>

static bool refuse_item(struct raw_rows *raw_rows, size_t item, char *cause)
{
    source_refuse(&raw_rows->source, "column %zu: %s", item, cause);
    free(cause);
    return false;
}

static char *read_pair(struct schema *schema, struct raw_rows *raw_rows, const char *key,
                       const char *text)
{
    uint64_t index = 0;
    const char *c = key;
    for (; *c >= '0' && *c <= '9' && index <= FEATURES_MAX; c++)
        index = index * 10 + (uint64_t)(*c - '0');
    if (index > FEATURES_MAX)
        return text_format("the index %.40s is over the limit of 100,000,000 features", key);
    if (!text) return text_format("'%.40s' is not an index:value pair", key);
    if (*c || c == key) return text_format("the index '%.40s' is not a whole number", key);
    float value = 0;
    char *wrong = raw_rows_read_value(raw_rows, text, &value);
    if (wrong || !SOURCE_RESERVE(&raw_rows->source, raw_rows->keys, 1) ||
        !SOURCE_RESERVE(&raw_rows->source, raw_rows->values, 1))
        return wrong;
    VECTOR_PUSH(raw_rows->keys, (uint32_t)index);
    VECTOR_PUSH(raw_rows->values, value);
    schema->features = MAX(schema->features, (uint32_t)index);
    schema->counts_from_zero |= index == 0;
    return NULL;
}

/* Indices usually ascend, but need not. */
static bool check_repeats(struct raw_rows *raw_rows, size_t first)
{
    const uint32_t *keys = raw_rows->keys.items;
    size_t at = first + 1;
    while (at < raw_rows->keys.count && keys[at - 1] < keys[at]) at++;
    if (at >= raw_rows->keys.count) return true;
    struct id_map seen = {0};
    for (at = first; at < raw_rows->keys.count && ++*id_map_at(&seen, keys[at]) == 1;) at++;
    id_map_free(&seen);
    return at == raw_rows->keys.count ||
           refuse_item(raw_rows, at - first + 2, text_format("the index %u is repeated", keys[at]));
}

static char *read_label(struct schema *schema, struct raw_rows *raw_rows, char **rest)
{
    char *value = NULL;
    const char *label = text_unquote(pairs_next(rest, &value));
    if (value) return text_copy("the label is missing");
    if (strchr(label, ',') && !raw_rows->source.notation.has_commas &&
        raw_rows->source.notation.stated != DECIMAL_COMMA)
        return text_format("'%.40s' is several labels, and a row takes one; for a decimal comma, "
                           "set [data] decimal = comma",
                           label);
    if (!schema->is_settled && raw_rows->labels.count == 0)
        schema->has_text_labels = !numeral_survey(label, &(struct notation){0});
    return raw_rows_add_label(schema, raw_rows, label);
}

static bool read_row(struct schema *schema, struct raw_rows *raw_rows, char *line)
{
    const size_t first = raw_rows->keys.count;
    size_t item = 1;
    char *wrong = read_label(schema, raw_rows, &line);
    char *value = NULL;
    for (const char *key;
         !wrong && !source_failed(&raw_rows->source) && (key = pairs_next(&line, &value)); item++)
        if (*key <= '9' || !text_equal(key, "qid")) wrong = read_pair(schema, raw_rows, key, value);
    if (wrong) return refuse_item(raw_rows, item, wrong);
    return check_repeats(raw_rows, first) && raw_rows_end_row(raw_rows);
}

void libsvm_read(struct schema *schema, struct raw_rows *raw_rows)
{
    pairs_begin(&raw_rows->source);
    for (char *line; (line = pairs_next_line(&raw_rows->source));) read_row(schema, raw_rows, line);
}
