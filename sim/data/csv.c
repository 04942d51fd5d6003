/* Tables: a row per line, with one column as the label and the others as features. */
#include "sim/data/readers.h"
#include "sim/data/table.h"

#include <string.h>

/* What a column is, if it is not the feature of that number. */
enum { USE_LABEL = -1, USE_IGNORED = -2, USE_EMPTY = -3, REPORTED_CELLS_MAX = 5 };

struct csv_reader {
    struct schema *schema;
    struct raw_rows *raw_rows;
    struct table table;
    int64_t *uses;
};

static struct place key_place(const struct csv_reader *reader, const char *key)
{
    return scenario_place(reader->schema->scenario, "data", key);
}

static void mark_ignored(struct csv_reader *reader)
{
    const struct table *table = &reader->table;
    for (size_t i = 0; i < table->dialect.width; i++) {
        const char *name = table_name(table, i);
        const bool has_header = table->names.filled > 0;
        /* The row numbers that pandas and R write. */
        if (i == 0 && has_header && (!*name || strcmp(name, "Unnamed: 0") == 0))
            reader->uses[i] = USE_IGNORED;
        if (has_header && !*name && table->dialect.kinds[i] == COLUMN_EMPTY)
            reader->uses[i] = USE_EMPTY;
    }
    const char *list = reader->schema->scenario->data.ignore;
    if (!list) return;
    char *copy = text_copy(list);
    const bool is_one_name = table_named(table, list) != NO_COLUMN;
    for (char *rest = copy; rest;) {
        const char *name = text_unquote(text_split(&rest, is_one_name ? '\n' : ','));
        /* A test file need not have what is left out. */
        if (!*name || (reader->schema->is_settled && name[strspn(name, "0123456789")] &&
                       table_named(table, name) == NO_COLUMN))
            continue;
        const size_t column = table_find(table, name, "ignore", key_place(reader, "ignore"));
        if (column != NO_COLUMN) reader->uses[column] = USE_IGNORED;
    }
    free(copy);
}

static const char *wanted_label(const struct schema *schema)
{
    return schema->label ? schema->label : schema->scenario->data.label;
}

static size_t find_label(const struct csv_reader *reader)
{
    const struct table *table = &reader->table;
    const struct schema *schema = reader->schema;
    if (schema->is_settled && table->names.filled == 0)
        return MIN(schema->label_column, table->dialect.width) - 1;
    if (schema->label && table_named(table, schema->label) != NO_COLUMN)
        return schema->label_column <= table->dialect.width &&
                       text_alike(table_name(table, schema->label_column - 1), schema->label)
                   ? schema->label_column - 1
                   : table_named(table, schema->label);
    if (wanted_label(schema))
        return table_find(table, wanted_label(schema), "label", key_place(reader, "label"));
    size_t column = table->dialect.width - 1;
    while (column > 0 && reader->uses[column] < 0) column--;
    return column;
}

static void settle_schema(struct csv_reader *reader, size_t label, uint32_t features)
{
    struct schema *schema = reader->schema;
    const struct table *table = &reader->table;
    schema->features = features;
    schema->label_column = label + 1;
    schema->has_text_labels = table->dialect.kinds[label] == COLUMN_TEXT;
    if (*table_name(table, label)) schema->label = text_copy(table_name(table, label));
    for (size_t i = 0; i < table->dialect.width; i++) {
        const char *name = table_name(table, i);
        if (reader->uses[i] == USE_IGNORED)
            VECTOR_PUSH(schema->ignored, *name ? text_copy(name) : text_format("%zu", i + 1));
        if (reader->uses[i] < 0 || table->names.filled == 0) continue;
        VECTOR_PUSH(schema->feature_names, text_copy(name));
        if (text_equal(name, "id") && table->dialect.kinds[i] == COLUMN_NUMBERS)
            problems_warning(table->source->problems, key_place(reader, "file"),
                             "the column '%s' is read as a feature; `ignore = %s` leaves it out",
                             name, name);
    }
}

/* A test file's columns may come in another order. */
static bool match_names(struct csv_reader *reader)
{
    const struct schema *schema = reader->schema;
    const struct table *table = &reader->table;
    bool *is_taken = NEW_ARRAY(bool, schema->features);
    bool matches = true;
    for (size_t i = 0; i < table->dialect.width && matches; i++) {
        if (reader->uses[i] < 0) continue;
        matches = false;
        for (size_t tried = 0; tried < schema->features && !matches; tried++) {
            const size_t feature = ((size_t)reader->uses[i] + tried) % schema->features;
            if (is_taken[feature] ||
                !text_alike(schema->feature_names.items[feature], table_name(table, i)))
                continue;
            matches = is_taken[feature] = true;
            reader->uses[i] = (int64_t)feature;
        }
        if (!matches)
            table_refuse_cell(&reader->table, i, text_copy("the training file has no such column"));
    }
    free(is_taken);
    return matches;
}

static bool assign_columns(struct csv_reader *reader)
{
    const struct schema *schema = reader->schema;
    struct source *source = reader->table.source;
    mark_ignored(reader);
    const size_t label = find_label(reader);
    if (source_failed(source)) return false;
    if (reader->uses[label] == USE_IGNORED && schema->scenario->data.ignore) {
        problems_error(source->problems, key_place(reader, "ignore"),
                       "ignore: column %zu is the label", label + 1);
        return false;
    }
    reader->uses[label] = USE_LABEL;
    reader->table.starts_with_class = label == 0 && reader->table.dialect.kinds[0] == COLUMN_TEXT;
    uint32_t features = 0;
    for (size_t i = 0; i < reader->table.dialect.width; i++)
        if (reader->uses[i] >= 0) reader->uses[i] = features++;
    if (features == 0)
        return source_refuse(source, "the table has no column but the label; columns are separated "
                                     "by commas, semicolons, tabs, bars or spaces");
    if (!schema->is_settled) {
        settle_schema(reader, label, features);
        return true;
    }
    if (features != schema->features)
        return source_refuse(source, "it has %u feature%s, but the training file has %u", features,
                             plural(features), schema->features);
    return schema->feature_names.count == 0 || reader->table.names.filled == 0 ||
           match_names(reader);
}

/* Takes over `cause`. */
static char *add_advice(const struct table *table, size_t column, char *cause)
{
    const char *name = table_name(table, column);
    struct text text = {0};
    text_add(&text, "%s", cause);
    free(cause);
    if (table->dialect.kinds[column] == COLUMN_NUMBERS) {
        if (table->rows == 1 && table->names.filled == 0)
            text_add(&text, "; if this line is the header, set [data] header = yes");
        return text.items;
    }
    const struct label number = label_count(column + 1);
    text_add(&text, "; name the column (%.60s) in [data] ignore to leave it out%s",
             *name ? name : number.text,
             table->dialect.kinds[column] == COLUMN_TEXT ? ", or in [data] label to predict it"
                                                         : "");
    return text.items;
}

static void read_row(struct csv_reader *reader)
{
    struct table *table = &reader->table;
    struct raw_rows *raw_rows = reader->raw_rows;
    if (!SOURCE_RESERVE(table->source, raw_rows->values, reader->schema->features)) return;
    float *values = raw_rows->values.items + raw_rows->values.count;
    raw_rows->values.count += reader->schema->features;
    for (size_t i = 0, errors = 0; i < table->dialect.width && errors < REPORTED_CELLS_MAX; i++) {
        const char *cell = table->row.items[i];
        char *wrong = NULL;
        if (reader->uses[i] >= 0)
            wrong = raw_rows_read_value(raw_rows, cell, &values[reader->uses[i]]);
        else if (reader->uses[i] == USE_LABEL)
            wrong = raw_rows_add_label(reader->schema, raw_rows, cell);
        else if (reader->uses[i] == USE_EMPTY && *cell)
            wrong = text_format("'%.40s' stands in a column with no name", cell);
        if (!wrong) continue;
        const bool is_text_label = reader->uses[i] == USE_LABEL && reader->schema->has_text_labels;
        table_refuse_cell(table, i, is_text_label ? wrong : add_advice(table, i, wrong));
        errors++;
    }
}

/* pandas names columns 0, 1, 2 and so on unless told otherwise. */
static void warn_of_numbered_header(const struct csv_reader *reader)
{
    const struct table *table = &reader->table;
    if (table->names.filled > 0 || reader->schema->scenario->data.header == HEADER_NO) return;
    for (size_t i = 0; i < table->dialect.width; i++)
        if (strcmp(table->row.items[i], label_count(i).text) != 0) return;
    if (table->dialect.width > 2)
        problems_warning(table->source->problems, table->source->place,
                         "this line is read as a row; if it numbers the columns, set [data] "
                         "header = yes");
}

void csv_read(struct schema *schema, struct raw_rows *raw_rows)
{
    struct csv_reader reader = {schema, raw_rows};
    const struct dialect_hints hints = {schema->scenario->data.header, wanted_label(schema)};
    if (table_open(&reader.table, &raw_rows->source, hints)) {
        reader.uses = NEW_ARRAY(int64_t, reader.table.dialect.width);
        for (const bool is_sound = assign_columns(&reader);
             is_sound && table_next(&reader.table);) {
            if (reader.table.rows == 1) warn_of_numbered_header(&reader);
            read_row(&reader);
        }
    }
    free(reader.uses);
    table_close(&reader.table);
}
