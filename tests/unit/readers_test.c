/* Seeded properties of the data readers: random rows, printed in a random style, read back. */
#include "sim/data/inputs.h"
#include "tests/unit/harness.h"
#include "tests/unit/scratch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { CASES = 300, ROWS_MOST = 12, FEATURES_MOST = 6, SLOTS = 3, IDS_MOST = 2 };

#define PICK(random, ...)                                                                        \
    ((const char *[]){__VA_ARGS__})[random_below(random, sizeof((const char *[]){__VA_ARGS__}) / \
                                                             sizeof(const char *))]

struct rows {
    uint32_t count;
    uint32_t features;
    float values[ROWS_MOST][FEATURES_MOST];
    uint32_t labels[ROWS_MOST];
    uint32_t id_counts[ROWS_MOST][SLOTS];
    uint64_t ids[ROWS_MOST][SLOTS][IDS_MOST];
};

/* The first row has no zero and no empty slot, and so shows the rows' whole shape. */
static struct rows any_rows(struct random *random)
{
    struct rows rows = {2 + (uint32_t)random_below(random, ROWS_MOST - 1),
                        2 + (uint32_t)random_below(random, FEATURES_MOST - 1)};
    for (uint32_t r = 0; r < rows.count; r++) {
        rows.labels[r] = r < 2 ? 1 - r : (uint32_t)random_below(random, 2);
        for (size_t f = 0; f < rows.features; f++)
            rows.values[r][f] =
                r > 0 && random_below(random, 3) == 0 ? 0 : (float)(100 * random_normal(random));
        for (size_t s = 0; s < SLOTS; s++) {
            rows.id_counts[r][s] = r == 0 ? 1 : (uint32_t)random_below(random, IDS_MOST + 1);
            for (size_t i = 0; i < IDS_MOST; i++) rows.ids[r][s][i] = random_bits(random);
        }
    }
    return rows;
}

static void add_value(struct text *text, float value, bool has_comma)
{
    const size_t start = text->count;
    text_add(text, "%.9g", (double)value);
    char *point = strchr(text->items + start, '.');
    if (point && has_comma) *point = ',';
}

static void print_table(struct text *text, const struct rows *rows, struct random *random)
{
    const char *separator = PICK(random, ",", ", ", ";", " ; ", "\t", " ", "  \t", "|");
    const char *quote = PICK(random, "", "", "\"", "'");
    const char *ending = PICK(random, "\n", "\r\n", "\r", "\n\n", " \n");
    const char *trailer = PICK(random, "", separator);
    const bool has_comma = (*quote || *separator != ',') && random_below(random, 2);
    const bool has_words = random_below(random, 2);
    text_add(text, "%s%s", PICK(random, "", "\ufeff"), PICK(random, "", "Results\n\n", "# a, 1\n"));
    if (random_below(random, 2)) {
        for (size_t f = 0; f < rows->features; f++)
            text_add(text, "%sx%zu%s%s", quote, f, quote, separator);
        text_add(text, "y%s%s", PICK(random, "", trailer), ending);
    }
    for (size_t r = 0; r < rows->count; r++) {
        for (size_t f = 0; f < rows->features; f++) {
            text_add(text, "%s", quote);
            add_value(text, rows->values[r][f], has_comma);
            text_add(text, "%s%s", quote, separator);
        }
        const char *word =
            rows->labels[r] ? PICK(random, "Spam", "spam") : PICK(random, "ham", "HAM");
        text_add(text, "%s%s%s", has_words ? word : rows->labels[r] ? "7" : "-2", trailer, ending);
    }
}

static void print_libsvm(struct text *text, const struct rows *rows, struct random *random)
{
    const char *space = PICK(random, " ", "\t", "  ");
    const char *colon = PICK(random, ":", ":", ": ");
    const char *ending = PICK(random, "\n", " \r\n", " # note: 1\n");
    const size_t base = random_below(random, 2);
    const bool has_comma = random_below(random, 2);
    text_add(text, "%s", PICK(random, "", "# made by hand\n", "My rows\n"));
    for (size_t r = 0; r < rows->count; r++) {
        text_add(text, "%s%s",
                 rows->labels[r] ? PICK(random, "+1", "1", has_comma ? "1,0" : "1.0") : "-1",
                 PICK(random, "", " qid:4"));
        for (size_t i = 0, first = random_below(random, rows->features); i < rows->features; i++) {
            const size_t f = (first + i) % rows->features;
            if (rows->values[r][f] == 0) continue;
            text_add(text, "%s%zu%s", space, f + base, colon);
            add_value(text, rows->values[r][f], has_comma);
        }
        text_add(text, "%s", ending);
    }
}

static void print_slots(struct text *text, const struct rows *rows, struct random *random)
{
    static const char *const names[SLOTS] = {"2", "10", "user"};
    for (size_t r = 0; r < rows->count; r++) {
        text_add(text, "%s:%u", PICK(random, "click", "CLICK"), rows->labels[r]);
        for (size_t f = 0; f < rows->features; f++) {
            text_add(text, " dense_feature:");
            add_value(text, rows->values[r][f], false);
        }
        const size_t first = random_below(random, SLOTS);
        for (size_t i = 0; i < IDS_MOST; i++)
            for (size_t s = first; s < first + SLOTS; s++)
                if (i < rows->id_counts[r][s % SLOTS])
                    text_add(text, "%s%s:%" PRIu64, PICK(random, " ", "\t"), names[s % SLOTS],
                             rows->ids[r][s % SLOTS][i]);
        text_add(text, "%s", PICK(random, "\n", " \r\n"));
    }
}

static bool holds(const struct dataset *set, const struct rows *rows, uint32_t slots)
{
    bool same = set->rows == rows->count && set->features == rows->features && set->slots == slots;
    for (size_t r = 0; r < rows->count && same; r++) {
        same &= set->labels[r] == (float)rows->labels[r];
        float features[FEATURES_MOST];
        dataset_copy_features(set, (uint32_t)r, features);
        for (size_t f = 0; f < rows->features; f++) same &= features[f] == rows->values[r][f];
        for (size_t s = 0; s < slots; s++) {
            const size_t *offsets = set->id_offsets + r * slots + s;
            same &= offsets[1] - offsets[0] == rows->id_counts[r][s] &&
                    memcmp(set->ids + offsets[0], rows->ids[r][s],
                           rows->id_counts[r][s] * sizeof(uint64_t)) == 0;
        }
    }
    return same;
}

static struct scenario *scenario_of(const char *text, struct problems *problems)
{
    struct document *document = document_parse("test.ini", text, problems);
    struct scenario *scenario = scenario_create(document, (struct scenario_context){0}, problems);
    document_destroy(document);
    return scenario;
}

static void check_format(void (*print)(struct text *, const struct rows *, struct random *),
                         uint32_t slots)
{
    char *folder = scratch_create();
    struct problems problems = {0};
    char *settings = text_format("[data]\nfile = %s/rows\n[model]\nkind = %s", folder,
                                 slots > 0 ? "ctr" : "logistic");
    struct scenario *scenario = scenario_of(settings, &problems);
    for (uint32_t seed = 0; seed < CASES; seed++) {
        struct random random = random_stream(seed, RANDOM_DATA, 0, 0);
        const struct rows rows = any_rows(&random);
        struct text text = {0};
        print(&text, &rows, &random);
        free(scratch_write(folder, "rows", text.items));
        struct corpus *corpus = corpus_create(scenario, &problems);
        const bool reads_back = corpus && holds(&corpus->train, &rows, slots);
        CU_ASSERT(reads_back);
        char *said = problems_format(&problems);
        if (!reads_back) printf("\nseed %u: %s%s", seed, said, text.items);
        free(said);
        corpus_destroy(corpus);
        problems_free(&problems);
        free(text.items);
    }
    scenario_destroy(scenario);
    free(settings);
    scratch_destroy(folder);
}

TEST(tables_read_back)
{
    check_format(print_table, 0);
}

TEST(libsvm_files_read_back)
{
    check_format(print_libsvm, 0);
}

TEST(slot_files_read_back)
{
    check_format(print_slots, SLOTS);
}

TEST(files_are_loaded_once_for_many_runs)
{
    char *folder = scratch_create();
    free(scratch_write(folder, "rows", "x,t_ms\n1,2\n3,4\n"));
    char *text = text_format("[data]\nfile = %s/rows\n[train]\ncompute = trace(%s/rows, t_ms)",
                             folder, folder);
    struct problems problems = {0};
    struct scenario *scenario = scenario_of(text, &problems);
    const struct distribution *compute = &scenario->durations[DURATION_COMPUTE];
    const struct place place = {0};
    struct inputs *inputs = inputs_create();
    const struct corpus *corpus = inputs_corpus(inputs, scenario, &problems);
    const struct trace_file *trace =
        inputs_trace(inputs, compute, DECIMAL_DETECTED, place, &problems);
    scratch_destroy(folder);

    scenario->seed = scenario->data.seed = 2;
    CU_ASSERT(corpus && inputs_corpus(inputs, scenario, &problems) == corpus);
    CU_ASSERT(trace && inputs_trace(inputs, compute, DECIMAL_DETECTED, place, &problems) == trace);
    scenario->data.standardize = true;
    CU_ASSERT_PTR_NULL(inputs_corpus(inputs, scenario, &problems));
    inputs_destroy(inputs);
    scenario_destroy(scenario);
    problems_free(&problems);
    free(text);
}
