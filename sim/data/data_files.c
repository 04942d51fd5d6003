#include "sim/data/data_files.h"

#include "sim/data/headroom.h"
#include "sim/data/readers.h"

#include <string.h>

static bool read_raw_rows(struct schema *schema, const char *path, struct raw_rows *raw_rows,
                          struct problems *problems)
{
    static void (*const readers[])(struct schema *, struct raw_rows *) = {
        [FORMAT_CSV] = csv_read, [FORMAT_LIBSVM] = libsvm_read, [FORMAT_SLOTS] = slots_read};
    const struct data_settings *settings = &schema->scenario->data;
    struct source *source = &raw_rows->source;
    if (!source_open(source, path, settings->decimal, problems)) return false;
    const enum data_format format =
        settings->format == FORMAT_DETECTED ? pairs_detect_format(source) : settings->format;
    if (schema->is_settled && format != schema->format)
        return source_refuse(source, "its format is %s, but the training file's is %s",
                             DATA_FORMAT_NAMES[format], DATA_FORMAT_NAMES[schema->format]);
    schema->format = format;
    readers[format](schema, raw_rows);
    schema->is_settled = true;
    source->place.line = 0;
    if (source_failed(source)) return false;
    return raw_rows->labels.count > 0 || source_refuse(source, "the file has no rows");
}

static void spread_pairs(const struct schema *schema, const struct raw_rows *raw_rows,
                         struct dataset *set)
{
    const size_t first_index = schema->counts_from_zero ? 0 : 1;
    set->inputs = NEW_ARRAY(float, (size_t)set->rows * set->features);
    for (size_t r = 0, k = 0; r < set->rows; r++)
        for (; k < raw_rows->row_ends.items[r]; k++)
            set->inputs[r * set->features + raw_rows->keys.items[k] - first_index] =
                raw_rows->values.items[k];
}

/* Puts each row's ids in the order of its slots' names, in place. */
static void sort_ids(const struct schema *schema, struct raw_rows *raw_rows, struct dataset *set)
{
    uint32_t *ranks = vocabulary_ranks(&schema->slots, true);
    VECTOR(uint64_t) row = {0};
    set->id_offsets = NEW_ARRAY(size_t, (size_t)set->rows * set->slots + 1);
    set->ids = memory_resize(raw_rows->ids.items, raw_rows->ids.count, sizeof *set->ids);
    raw_rows->ids.items = NULL;
    for (size_t r = 0, first = 0; r < set->rows; first = raw_rows->row_ends.items[r++]) {
        const size_t end = raw_rows->row_ends.items[r];
        size_t *offsets = set->id_offsets + r * set->slots;
        row.count = 0;
        for (size_t k = first; k < end; k++) {
            offsets[ranks[raw_rows->keys.items[k]]]++;
            VECTOR_PUSH(row, set->ids[k]);
        }
        for (size_t s = 0; s < set->slots; s++) offsets[s] += s > 0 ? offsets[s - 1] : first;
        while (row.count-- > 0)
            set->ids[--offsets[ranks[raw_rows->keys.items[first + row.count]]]] =
                row.items[row.count];
    }
    set->id_offsets[(size_t)set->rows * set->slots] = raw_rows->ids.count;
    free(row.items);
    free(ranks);
}

static bool build_inputs(const struct schema *schema, struct raw_rows *raw_rows,
                         struct dataset *set)
{
    const bool is_spread = schema->format == FORMAT_LIBSVM;
    const bool has_slots = schema->scenario->model.type == &ctr_model;
    set->rows = (uint32_t)raw_rows->labels.count;
    set->features = schema->features + schema->counts_from_zero;
    set->slots = has_slots ? (uint32_t)schema->slots.words.count : 0;
    if (set->features + set->slots == 0)
        return source_refuse(&raw_rows->source, "the rows have no features%s",
                             schema->slots.words.count > 0 ? " but ids, which need kind = ctr"
                                                           : "");
    const double row_bytes =
        sizeof(float) * (is_spread ? set->features + 1.0 : 1) + sizeof(size_t) * (double)set->slots;
    if (!headroom_allows(row_bytes * set->rows, raw_rows->source.problems, raw_rows->source.place,
                         "%u rows of %u features, zeros included,", set->rows, set->features))
        return false;
    if (set->slots > 0) sort_ids(schema, raw_rows, set);
    if (is_spread) {
        spread_pairs(schema, raw_rows, set);
    } else {
        set->inputs = memory_resize(raw_rows->values.items, raw_rows->values.count, sizeof(float));
        raw_rows->values.items = NULL;
    }
    return true;
}

static void warn_of_unused(const struct schema *schema, struct problems *problems)
{
    const struct scenario *scenario = schema->scenario;
    const bool is_ctr = scenario->model.type == &ctr_model;
    if (is_ctr != (schema->slots.words.count > 0))
        problems_warning(problems, scenario_place(scenario, "model", "kind"), "%s",
                         is_ctr ? "the data has no id slots, so ctr has no embeddings"
                                : "the data's id slots are left out; kind = ctr would use them");
    const char *const keys[] = {"header", "label", "ignore"};
    const size_t idle = schema->format == FORMAT_LIBSVM ? 3 : schema->format == FORMAT_SLOTS;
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
    } else {
        text_add(words, "; LIBSVM with indices from %d; the label comes first",
                 !schema->counts_from_zero);
    }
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
}

static void free_schema(struct schema *schema)
{
    for (size_t i = 0; i < schema->feature_names.count; i++) free(schema->feature_names.items[i]);
    for (size_t i = 0; i < schema->ignored.count; i++) free(schema->ignored.items[i]);
    free(schema->feature_names.items);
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
        is_sound = build_inputs(&schema, &rows[i], sets[i]);
    if (is_sound) {
        corpus->train_hash = text_file_hash(rows[0].source.file);
        corpus->test_hash = paths[1] ? text_file_hash(rows[1].source.file) : 0;
        warn_of_unused(&schema, problems);
        describe_label(&schema, &corpus->facts, words);
        is_sound = labels_assign(&schema, rows, sets, &corpus->facts, words);
        describe_omissions(&schema, rows, &corpus->facts, words);
    }
    free_raw_rows(&rows[0]);
    free_raw_rows(&rows[1]);
    free_schema(&schema);
    return is_sound;
}
