#include "tests/fuzz/fuzz.h"

#include "sim/data/corpus.h"
#include "sim/data/trace_file.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const char *fuzz_file(size_t slot, const uint8_t *bytes, size_t size)
{
    static struct label paths[2];
    static int files[2];
    if (!paths[slot].text[0]) {
        files[slot] = memfd_create("input", 0);
        snprintf(paths[slot].text, sizeof paths[slot].text, "/proc/self/fd/%d", files[slot]);
    }
    const bool is_written = pwrite(files[slot], bytes, size, 0) == (ssize_t)size &&
                            ftruncate(files[slot], (off_t)size) == 0;
    ASSERT(is_written);
    return paths[slot].text;
}

static void check_rows(const struct dataset *set)
{
    const size_t cells =
        set->input_offsets ? set->input_offsets[set->rows] : (size_t)set->rows * set->features;
    for (size_t i = 0; i < cells; i++)
        ASSERT(isfinite(set->inputs[i]) &&
               (!set->input_columns || set->input_columns[i] < set->features));
    for (size_t i = 0; set->id_weights && i < set->id_offsets[(size_t)set->rows * set->slots]; i++)
        ASSERT(isfinite(set->id_weights[i]));
    for (size_t r = 0; r < set->rows; r++) {
        ASSERT(isfinite(set->labels[r]));
        ASSERT(set->classes == 0 || (set->labels[r] >= 0 && set->labels[r] < (float)set->classes));
    }
    for (size_t i = 0; i < (size_t)set->rows * set->slots; i++)
        ASSERT(set->id_offsets[i] <= set->id_offsets[i + 1]);
}

static char *scenario_text(const char *format, const uint8_t *bytes, size_t size, unsigned choice)
{
    static const char *const kinds[] = {"linear", "softmax", "mlp", "ctr"};
    static const char *const extras[] = {"",
                                         "label = a",
                                         "label = 1",
                                         "ignore = 1, b",
                                         "header = yes",
                                         "header = no",
                                         "decimal = comma",
                                         "decimal = point"};
    static const char *const roles[] = {"", "slots_from = 2..3", "features_from = 2", ""};
    const uint8_t *feed = memchr(bytes, '\f', size);
    const size_t first = feed ? (size_t)(feed - bytes) : size;
    struct text text = {0};
    text_add(&text, "[model]\nkind = %s\n[data]\n%s\n%s\nformat = %s\nfile = %s\n",
             kinds[choice % 4], extras[choice / 4 % 8], roles[choice / 64],
             choice & 32 ? "detected" : format, fuzz_file(0, bytes, first));
    if (feed) text_add(&text, "test_file = %s\n", fuzz_file(1, feed + 1, size - first - 1));
    return text.items;
}

void fuzz_corpus(const char *format, const uint8_t *bytes, size_t size)
{
    if (size == 0) return;
    struct problems problems = {0};
    char *text = scenario_text(format, bytes, size - 1, bytes[size - 1]);
    struct document *document = document_parse("fuzz.ini", text, &problems);
    struct scenario *scenario = scenario_create(document, (struct scenario_context){0}, &problems);
    ASSERT(scenario);
    struct corpus *corpus = corpus_create(scenario, &problems);
    ASSERT(!corpus == (problems.error_count > 0));
    if (corpus) {
        ASSERT(corpus->train.rows > 0);
        check_rows(&corpus->train);
        check_rows(&corpus->test);
    }
    corpus_destroy(corpus);
    scenario_destroy(scenario);
    document_destroy(document);
    problems_free(&problems);
    free(text);
}

void fuzz_trace(const char *column, const uint8_t *bytes, size_t size)
{
    struct problems problems = {0};
    struct distribution distribution = {.file = text_copy(fuzz_file(0, bytes, size)),
                                        .column = text_copy(column)};
    struct trace_file *file =
        trace_file_read(&distribution, DECIMAL_DETECTED, (struct place){0}, &problems);
    ASSERT(!file == (problems.error_count > 0));
    if (file) {
        const struct trace *trace = &file->trace;
        ASSERT(trace->workers > 0 && trace->offsets[trace->workers] == (size_t)file->facts.rows);
        for (size_t w = 0; w < trace->workers; w++)
            ASSERT(trace->offsets[w] < trace->offsets[w + 1]);
        for (size_t i = 0; i < trace->offsets[trace->workers]; i++)
            ASSERT(trace->values_ns[i] >= 0);
        trace_file_destroy(file);
    }
    distribution_free(&distribution);
    problems_free(&problems);
}
