/* Tables: a row per line, with one column as the label and the others as features. For ctr,
 * columns may also be slots of one id, and cells may be empty. */
#include "sim/data/id_columns.h"
#include "sim/data/name_list.h"
#include "sim/data/readers.h"

#include <string.h>

/* What a column is, if it is not the input of that number. */
enum { USE_LABEL = -1, USE_IGNORED = -2, USE_EMPTY = -3, REPORTED_CELLS_MAX = 5 };

struct csv_reader {
    struct schema *schema;
    struct raw_rows *raw_rows;
    struct table table;
    int64_t *uses;
    bool is_click_data;
    struct column_profile *profiles; /* Of the training file, if it is click data. */
};

static struct place key_place(const struct csv_reader *reader, const char *key)
{
    return scenario_place(reader->schema->scenario, "data", key);
}

/* Whether each column is in the key's list, in a new array. */
static bool *find_listed(const struct csv_reader *reader, const char *key, const char *list)
{
    const struct table *table = &reader->table;
    bool *is_listed = NEW_ARRAY(bool, table->dialect.width);
    struct name_list names = {0};
    if (list && table_named(table, list) != NO_COLUMN)
        VECTOR_PUSH(names, text_copy(list));
    else
        names = name_list_parse(list);
    for (size_t i = 0; i < names.count && !source_failed(table->source); i++) {
        const char *name = names.items[i];
        /* A test file need not have what is left out. */
        if (reader->schema->is_settled && name[strspn(name, "0123456789")] &&
            table_named(table, name) == NO_COLUMN)
            continue;
        const size_t column = table_find(table, name, key, key_place(reader, key));
        if (column != NO_COLUMN) is_listed[column] = true;
    }
    name_list_free(&names);
    return is_listed;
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
    bool *is_listed = find_listed(reader, "ignore", reader->schema->scenario->data.ignore);
    for (size_t i = 0; i < table->dialect.width; i++)
        if (is_listed[i]) reader->uses[i] = USE_IGNORED;
    free(is_listed);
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
    if (!reader->profiles) return column;
    const size_t likelier = id_columns_find_label(table, reader->profiles, column);
    return reader->uses[likelier] < 0 ? column : likelier;
}

/* Advice on the columns that are read as features and look like something else. */
static void warn_of_ids(const struct csv_reader *reader, const bool *is_confirmed)
{
    const struct schema *schema = reader->schema;
    struct problems *problems = reader->table.source->problems;
    struct text doubtful = {0};
    for (size_t i = 0; i < schema->inputs.count; i++) {
        const struct input_column *input = &schema->inputs.items[i];
        const size_t column = input->number - 1;
        if (input->is_slot || is_confirmed[column]) continue;
        if (text_equal(input->name, "id") && reader->table.dialect.kinds[column] == COLUMN_NUMBERS)
            problems_warning(problems, key_place(reader, "file"),
                             "the column '%s' is read as a feature; `ignore = %s` leaves it out",
                             input->name, input->name);
        else if (schema->slots.words.count > 0 && reader->profiles &&
                 reader->profiles[column].may_hold_ids)
            text_add(&doubtful, "%s%.60s", doubtful.items ? ", " : "",
                     *input->name ? input->name : label_count(input->number).text);
    }
    if (doubtful.items)
        problems_warning(problems, key_place(reader, "file"),
                         "large whole numbers are read as quantities; if they are ids, set [data] "
                         "slots_from = %s",
                         doubtful.items);
    free(doubtful.items);
}

static bool settle_schema(struct csv_reader *reader, size_t label)
{
    struct schema *schema = reader->schema;
    const struct table *table = &reader->table;
    const struct data_settings *settings = &schema->scenario->data;
    bool *is_slot = find_listed(reader, "slots_from", settings->slots_from);
    bool *is_feature = find_listed(reader, "features_from", settings->features_from);
    schema->width = table->dialect.width;
    schema->has_header = table->names.filled > 0;
    schema->label_column = label + 1;
    schema->has_text_labels = table->dialect.kinds[label] == COLUMN_TEXT;
    if (*table_name(table, label)) schema->label = text_copy(table_name(table, label));
    for (size_t i = 0; i < table->dialect.width; i++) {
        const char *name = table_name(table, i);
        if (reader->uses[i] == USE_IGNORED)
            VECTOR_PUSH(schema->ignored, *name ? text_copy(name) : text_format("%zu", i + 1));
        if (reader->uses[i] < 0) continue;
        is_slot[i] |= reader->profiles && reader->profiles[i].holds_ids && !is_feature[i];
        const uint32_t index = is_slot[i] ? vocabulary_add(&schema->slots, label_count(i + 1).text)
                                          : schema->features++;
        VECTOR_PUSH(schema->inputs,
                    (struct input_column){text_copy(name), i + 1, is_slot[i], index});
    }
    warn_of_ids(reader, is_feature);
    if (is_slot[label])
        problems_error(table->source->problems, key_place(reader, "slots_from"),
                       "slots_from: column %zu is the label; [data] label chooses another",
                       label + 1);
    if (schema->slots.words.count > SLOTS_MAX)
        source_refuse(table->source, "a file is limited to 10,000 slots");
    free(is_slot);
    free(is_feature);
    return !source_failed(table->source);
}

/* A test file's columns may come in another order. */
static bool match_names(struct csv_reader *reader)
{
    const struct schema *schema = reader->schema;
    const struct table *table = &reader->table;
    const size_t count = schema->inputs.count;
    bool *is_taken = NEW_ARRAY(bool, count);
    bool matches = true;
    for (size_t i = 0; i < table->dialect.width && matches; i++) {
        if (reader->uses[i] < 0) continue;
        matches = false;
        for (size_t tried = 0; tried < count && !matches; tried++) {
            const size_t input = ((size_t)reader->uses[i] + tried) % count;
            if (is_taken[input] ||
                !text_alike(schema->inputs.items[input].name, table_name(table, i)))
                continue;
            matches = is_taken[input] = true;
            reader->uses[i] = (int64_t)input;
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
    const bool starts_with_input = reader->is_click_data && reader->uses[0] >= 0;
    reader->table.starts_with_class =
        (label == 0 || starts_with_input) && reader->table.dialect.kinds[0] == COLUMN_TEXT;
    uint32_t inputs = 0;
    for (size_t i = 0; i < reader->table.dialect.width; i++)
        if (reader->uses[i] >= 0) reader->uses[i] = inputs++;
    if (inputs == 0)
        return source_refuse(source, "the table has no column but the label; columns are separated "
                                     "by commas, semicolons, tabs, bars or spaces");
    if (!schema->is_settled) return settle_schema(reader, label);
    if (inputs != schema->inputs.count)
        return source_refuse(source, "it has %u feature%s%s, but the training file has %zu", inputs,
                             plural(inputs), schema->slots.words.count > 0 ? " and slots" : "",
                             schema->inputs.count);
    return !schema->has_header || reader->table.names.filled == 0 || match_names(reader);
}

/* Takes over `cause`. */
static char *add_advice(const struct csv_reader *reader, size_t column, char *cause)
{
    const struct table *table = &reader->table;
    const struct label number = label_count(column + 1);
    const char *name = *table_name(table, column) ? table_name(table, column) : number.text;
    const bool is_missing = numeral_is_missing(table->row.items[column]);
    struct text text = {0};
    text_add(&text, "%s", cause);
    free(cause);
    if (table->dialect.kinds[column] == COLUMN_NUMBERS && table->rows == 1 &&
        table->names.filled == 0 && !is_missing)
        text_add(&text, "; if this line is the header, set [data] header = yes");
    else if (reader->is_click_data && reader->uses[column] >= 0)
        text_add(&text, "; if the column (%.60s) holds ids, name it in [data] slots_from", name);
    else if (table->dialect.kinds[column] != COLUMN_NUMBERS)
        text_add(&text, "; name the column (%.60s) in [data] ignore to leave it out%s", name,
                 table->dialect.kinds[column] == COLUMN_TEXT
                     ? ", or in [data] label to predict it; kind = ctr takes it as ids"
                     : "");
    return text.items;
}

static char *read_input(const struct csv_reader *reader, const struct input_column *input,
                        const char *cell)
{
    struct raw_rows *raw_rows = reader->raw_rows;
    if (input->is_slot) {
        if (numeral_is_missing(cell))
            raw_rows->empty_ids++;
        else
            raw_rows_add_id(raw_rows, input->index, id_columns_hash(cell, input->index));
        return NULL;
    }
    float *row = raw_rows->values.items + raw_rows->values.count - reader->schema->features;
    if (!reader->is_click_data || !numeral_is_missing(cell))
        return raw_rows_read_value(raw_rows, cell, &row[input->index]);
    row[input->index] = 0;
    raw_rows->empty_values++;
    return NULL;
}

static void read_row(struct csv_reader *reader)
{
    struct table *table = &reader->table;
    struct schema *schema = reader->schema;
    struct raw_rows *raw_rows = reader->raw_rows;
    if (!SOURCE_RESERVE(table->source, raw_rows->values, schema->features)) return;
    raw_rows->values.count += schema->features;
    for (size_t i = 0, errors = 0; i < table->dialect.width && errors < REPORTED_CELLS_MAX; i++) {
        const char *cell = table->row.items[i];
        char *wrong = NULL;
        if (reader->uses[i] >= 0)
            wrong = read_input(reader, &schema->inputs.items[reader->uses[i]], cell);
        else if (reader->uses[i] == USE_LABEL)
            wrong = raw_rows_add_label(schema, raw_rows, cell);
        else if (reader->uses[i] == USE_EMPTY && *cell)
            wrong = text_format("'%.40s' stands in a column with no name", cell);
        if (!wrong) continue;
        const bool is_text_label = reader->uses[i] == USE_LABEL && schema->has_text_labels;
        table_refuse_cell(table, i, is_text_label ? wrong : add_advice(reader, i, wrong));
        errors++;
    }
    if (schema->slots.words.count > 0) raw_rows_end_row(raw_rows);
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
    struct csv_reader reader = {schema, raw_rows,
                                .is_click_data = schema->scenario->model.type == &ctr_model};
    const struct dialect_hints hints = {schema->scenario->data.header, wanted_label(schema),
                                        reader.is_click_data, schema->width};
    if (table_open(&reader.table, &raw_rows->source, hints)) {
        reader.uses = NEW_ARRAY(int64_t, reader.table.dialect.width);
        if (reader.is_click_data && !schema->is_settled)
            reader.profiles = id_columns_survey(&reader.table);
        for (const bool is_sound = assign_columns(&reader);
             is_sound && table_next(&reader.table);) {
            if (reader.table.rows == 1) warn_of_numbered_header(&reader);
            read_row(&reader);
        }
    }
    free(reader.uses);
    free(reader.profiles);
    table_close(&reader.table);
}
