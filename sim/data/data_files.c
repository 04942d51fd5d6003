#include "sim/data/data_files.h"

#include "sim/data/readers.h"

#include <inttypes.h>
#include <strings.h>

static bool read_raw_rows(struct schema *schema, const char *path, struct raw_rows *raw_rows,
                          struct problems *problems)
{
    const struct data_settings *settings = &schema->scenario->data;
    struct source *source = &raw_rows->source;
    if (!source_open(source, path, settings->decimal, problems)) return false;
    const enum data_format format =
        settings->format == FORMAT_DETECTED ? format_detect(source, schema) : settings->format;
    if (schema->is_settled && format != schema->format)
        return source_refuse(source, "its format is %s, but the training file's is %s",
                             DATA_FORMAT_NAMES[format], DATA_FORMAT_NAMES[schema->format]);
    schema->format = format;
    (format == FORMAT_CSV      ? csv_read
     : format == FORMAT_LIBSVM ? libsvm_read
                               : slots_read)(schema, raw_rows);
    schema->is_settled = true;
    source->place = (struct place){path, 0};
    if (source_failed(source)) return false;
    return raw_rows->labels.count > 0 || source_refuse(source, "the file has no rows");
}

static void warn_of_unused(const struct schema *schema, struct problems *problems)
{
    const struct scenario *scenario = schema->scenario;
    const bool is_ctr = scenario->model.type == &ctr_model;
    if (is_ctr != (schema->slots.words.count > 0))
        problems_warning(problems, scenario_place(scenario, "model", "kind"), "%s",
                         is_ctr ? "the data has no id slots, so ctr has no embeddings"
                                : "the data's id slots are left out; kind = ctr would use them");
    const char *const keys[] = {"header", "label", "ignore", "slots_from", "features_from"};
    const size_t idle = schema->format == FORMAT_LIBSVM   ? COUNT_OF(keys)
                        : schema->format == FORMAT_LIBFFM ? 2
                                                          : schema->format != FORMAT_CSV;
    for (size_t i = 0; i < idle; i++)
        if (scenario_sets(scenario, "data", keys[i]))
            problems_warning(problems, scenario_place(scenario, "data", keys[i]),
                             "'%s' in [data] has no effect: the file's format is %s", keys[i],
                             DATA_FORMAT_NAMES[schema->format]);
}

static void describe_label(const struct schema *schema, struct data_facts *facts,
                           struct text *words)
{
    facts->is_from_file = true;
    facts->format = text_copy(DATA_FORMAT_NAMES[schema->format]);
    facts->label = schema->label ? text_copy(schema->label) : NULL;
    if (schema->format == FORMAT_CSV) {
        facts->label_column = (int64_t)schema->label_column;
        text_add(words, "; the label is column %zu", schema->label_column);
        if (schema->label) text_add(words, " (%.60s)", schema->label);
    } else if (schema->format == FORMAT_SLOTS) {
        text_add(words, "; the label is %.60s", schema->label);
    } else if (schema->format == FORMAT_MULTISLOT) {
        text_add(words, "; MultiSlot; the label is group %.60s", schema->label);
    } else if (schema->format == FORMAT_ID_SLOT) {
        text_add(words, "; id:slot words; the label is slot %.60s", schema->label);
    } else if (schema->format == FORMAT_LIBFFM) {
        text_add(words, "; libffm, with a slot for each field; the label comes first");
    } else {
        text_add(words, "; LIBSVM with indices from %d; the label comes first",
                 !schema->counts_from_zero);
    }
}

/* What the file does not say outright: which of its columns or names were taken for what. */
static void describe_roles(const struct schema *schema, struct data_facts *facts,
                           struct text *words)
{
    enum { LISTED = 8 };
    for (size_t i = 0; i < schema->inputs.count; i++) {
        const struct input_column *input = &schema->inputs.items[i];
        if (!input->is_slot) continue;
        char *name = *input->name ? text_copy(input->name) : text_format("%zu", input->number);
        VECTOR_PUSH(facts->slot_columns, name);
        if (input->index < LISTED)
            text_add(words, "%s %.60s", input->index > 0 ? "," : "; ids in column", name);
    }
    if (facts->slot_columns.count > LISTED)
        text_add(words, " and %zu more", facts->slot_columns.count - LISTED);
    char *const *names = schema->names.vocabulary.words.items;
    for (size_t i = 0, features = 0; i < schema->names.list.count; i++) {
        const struct slot_name *name = &schema->names.list.items[i];
        if (name->role != NAME_FEATURE || strncasecmp(names[i], "dense", 5) == 0) continue;
        if (++features <= LISTED)
            text_add(words, "%s %.60s", features > 1 ? "," : "; features in", names[i]);
        if (features == LISTED + 1) text_add(words, " and more");
    }
    for (size_t i = 0; i < schema->names.list.count; i++)
        if (schema->names.list.items[i].role == NAME_WEIGHT)
            text_add(words, "; %.60s weighs the ids of %.60s", names[i],
                     names[schema->names.list.items[i].weighs]);
}

static void describe_gaps(const struct raw_rows *rows, struct data_facts *facts, struct text *words)
{
    if (rows->empty_values + rows->empty_ids == 0) return;
    facts->empty_values = (int64_t)rows->empty_values;
    facts->empty_ids = (int64_t)rows->empty_ids;
    text_add(words, "; %" PRIu64 " empty count%s read as 0, and %" PRIu64 " empty id%s as none",
             rows->empty_values, plural(rows->empty_values), rows->empty_ids,
             plural(rows->empty_ids));
}

static void describe_omissions(const struct schema *schema, const struct raw_rows rows[2],
                               struct data_facts *facts, struct text *words)
{
    const struct notation *notation = &rows[0].source.notation;
    if (notation->has_commas || notation->assumed == ',') text_add(words, "; decimal commas");
    LIST_OPEN(facts->ignored);
    for (size_t i = 0; i < schema->ignored.count; i++) {
        VECTOR_PUSH(facts->ignored, text_copy(schema->ignored.items[i]));
        text_add(words, "%s %.60s", i > 0 ? "," : "; ignored column", schema->ignored.items[i]);
    }

    source_describe_skipped(&rows[0].source, &facts->skipped, words);
    const size_t test_rows = rows[1].labels.count;
    if (test_rows == 0) return;
    facts->test = NEW(struct test_facts);
    facts->test->rows = (int64_t)test_rows;
    text_add(words, "; test file: %zu row%s", test_rows, plural(test_rows));
    source_describe_skipped(&rows[1].source, &facts->test->skipped, words);
}

static void free_raw_rows(struct raw_rows *raw_rows)
{
    source_close(&raw_rows->source);
    free(raw_rows->labels.items);
    free(raw_rows->values.items);
    free(raw_rows->row_ends.items);
    free(raw_rows->keys.items);
    free(raw_rows->ids.items);
    free(raw_rows->weights.items);
}

static void free_schema(struct schema *schema)
{
    for (size_t i = 0; i < schema->inputs.count; i++) free(schema->inputs.items[i].name);
    for (size_t i = 0; i < schema->ignored.count; i++) free(schema->ignored.items[i]);
    free(schema->inputs.items);
    free(schema->feature_order.items);
    slot_names_free(&schema->names);
    free(schema->ignored.items);
    free(schema->label);
    vocabulary_free(&schema->label_words);
    vocabulary_free(&schema->slots);
}

bool data_files_read(const struct scenario *scenario, struct corpus *corpus, struct text *words,
                     struct problems *problems)
{
    const char *const paths[] = {scenario->data.file, scenario->data.test_file};
    struct dataset *const sets[] = {&corpus->train, &corpus->test};
    const size_t files = paths[1] ? 2 : 1;
    struct schema schema = {.scenario = scenario};
    struct raw_rows rows[2] = {0};
    bool is_sound = true;
    for (size_t i = 0; i < files && is_sound; i++)
        is_sound = read_raw_rows(&schema, paths[i], &rows[i], problems);
    for (size_t i = 0; i < files && is_sound; i++)
        is_sound = row_storage_fill(&schema, &rows[i], sets[i]);
    if (is_sound) {
        warn_of_unused(&schema, problems);
        describe_label(&schema, &corpus->facts, words);
        is_sound = labels_assign(&schema, rows, sets, &corpus->facts, words);
        describe_roles(&schema, &corpus->facts, words);
        describe_gaps(&rows[0], &corpus->facts, words);
        describe_omissions(&schema, rows, &corpus->facts, words);
        if (schema.format == FORMAT_MULTISLOT)
            corpus->facts.slots = (int64_t)schema.slots.words.count;
        if (rows[0].source.parts.count > 1)
            corpus->facts.files = (int64_t)rows[0].source.parts.count;
        for (size_t i = 0; i < files; i++) parts_move(&corpus->files, &rows[i].source.parts);
    }
    free_raw_rows(&rows[0]);
    free_raw_rows(&rows[1]);
    free_schema(&schema);
    return is_sound;
}
