#include "sim/data/corpus.h"

#include "sim/data/data_files.h"
#include "sim/data/synthetic.h"

#include <inttypes.h>
#include <math.h>

static void rescale(struct dataset *set, const double *means, const double *deviations)
{
    for (size_t r = 0; r < set->rows; r++) {
        float *row = set->inputs + r * set->features;
        for (size_t f = 0; f < set->features; f++)
            row[f] = deviations[f] > 0 ? (float)(((double)row[f] - means[f]) / deviations[f]) : 0;
    }
}

static void standardize(struct corpus *corpus)
{
    const struct dataset *train = &corpus->train;
    const size_t width = train->features;
    const float *first = train->inputs;
    double *means = NEW_ARRAY(double, width);
    double *deviations = NEW_ARRAY(double, width);
    /* Summed as distances from the first row, a constant column's mean is exact. */
    for (size_t r = 0; r < train->rows; r++)
        for (size_t f = 0; f < width; f++)
            means[f] += (double)train->inputs[r * width + f] - (double)first[f];
    for (size_t f = 0; f < width; f++) means[f] = means[f] / train->rows + (double)first[f];
    for (size_t r = 0; r < train->rows; r++)
        for (size_t f = 0; f < width; f++) {
            const double distance = (double)train->inputs[r * width + f] - means[f];
            deviations[f] += distance * distance;
        }
    for (size_t f = 0; f < width; f++) deviations[f] = sqrt(deviations[f] / train->rows);
    rescale(&corpus->train, means, deviations);
    rescale(&corpus->test, means, deviations);
    free(means);
    free(deviations);
}

/* `details` go between the sizes of the training rows and of the test rows. */
static void describe(struct corpus *corpus, bool is_standardized, const char *details)
{
    const struct dataset *train = &corpus->train;
    struct text words = {0};
    text_add(&words, "%u row%s, %u %sfeature%s", train->rows, plural(train->rows), train->features,
             is_standardized ? "standardized " : "", plural(train->features));
    struct data_facts *facts = &corpus->facts;
    if (facts->slots == NO_COUNT) facts->slots = train->slots;
    if (facts->slots > 0)
        text_add(&words, ", %" PRId64 " slot%s%s", facts->slots, plural((uint64_t)facts->slots),
                 train->slots == 0 ? " (not used)" : "");
    text_add(&words, "%s", details);
    facts->rows = train->rows;
    facts->features = train->features;
    facts->classes = train->classes;
    facts->standardized = is_standardized;
    facts->description = words.items;
}

struct corpus *corpus_create(const struct scenario *scenario, struct problems *problems)
{
    struct corpus *corpus = NEW(struct corpus);
    fields_clear(DATA_FIELDS, &corpus->facts);
    struct text details = {0};
    if ((scenario->data.file ? data_files_read : synthetic_rows)(scenario, corpus, &details,
                                                                 problems)) {
        if (scenario->data.standardize) standardize(corpus);
        describe(corpus, scenario->data.standardize, details.items);
    } else {
        corpus_destroy(corpus);
        corpus = NULL;
    }
    free(details.items);
    return corpus;
}

static void free_dataset(struct dataset *set)
{
    free(set->inputs);
    free(set->labels);
    free(set->id_offsets);
    free(set->ids);
    free(set->id_weights);
    free(set->input_offsets);
    free(set->input_columns);
}

void corpus_destroy(struct corpus *corpus)
{
    if (!corpus) return;
    free_dataset(&corpus->train);
    free_dataset(&corpus->test);
    parts_free(&corpus->files);
    fields_free(DATA_FIELDS, &corpus->facts);
    free(corpus);
}

char *corpus_key(const struct scenario *scenario)
{
    const struct data_settings *data = &scenario->data;
    struct text key = {0};
    text_add(&key, "%s %d %d %d", scenario->model.type->name, scenario->model.type->task,
             scenario->model.task, data->standardize);
    if (data->file)
        text_add(&key, " %d %d %d", data->format, data->header, data->decimal);
    else
        text_add(&key, " %d %" PRIu64 " %u %u %u %u", data->synthetic, data->seed, data->rows,
                 data->features, data->slots, data->classes);
    const char *const names[] = {data->file,   data->test_file,  data->label,
                                 data->ignore, data->slots_from, data->features_from};
    for (size_t i = 0; i < COUNT_OF(names); i++) text_add(&key, "\n%s", names[i] ? names[i] : "");
    return key.items;
}
