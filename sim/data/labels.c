/* From labels as they were read to what the model predicts: quantities, or classes from 0. */
#include "sim/data/readers.h"

#include <math.h>
#include <string.h>

/* The training file's different labels, ascending; more than CLASSES_MAX are not collected. */
struct classes {
    VECTOR(double) labels;
    struct id_map from_one; /* By the bits of a label. */
};

static uint64_t bits_of(double label)
{
    uint64_t bits = 0;
    if (label != 0) memcpy(&bits, &label, sizeof bits); /* -0 is 0. */
    return bits;
}

static int compare_labels(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

static struct classes collect_classes(const struct schema *schema, const struct raw_rows *raw_rows)
{
    struct classes classes = {0};
    if (schema->has_text_labels) {
        const size_t count = schema->label_words.words.count;
        uint32_t *ranks = vocabulary_ranks(&schema->label_words, false);
        classes.labels.items = NEW_ARRAY(double, count);
        classes.labels.count = classes.labels.capacity = count;
        for (size_t i = 0; i < count; i++) classes.labels.items[ranks[i]] = (double)i;
        free(ranks);
    } else {
        VECTOR_RESERVE(classes.labels, 2);
        for (size_t r = 0; r < raw_rows->labels.count && classes.labels.count <= CLASSES_MAX; r++)
            if (++*id_map_at(&classes.from_one, bits_of(raw_rows->labels.items[r])) == 1)
                VECTOR_PUSH(classes.labels, raw_rows->labels.items[r]);
        qsort(classes.labels.items, classes.labels.count, sizeof(double), compare_labels);
    }
    for (size_t i = 0; i < classes.labels.count; i++)
        *id_map_at(&classes.from_one, bits_of(classes.labels.items[i])) = (int64_t)i + 1;
    return classes;
}

static char *name_of(const struct schema *schema, double label)
{
    return schema->has_text_labels ? text_copy(schema->label_words.words.items[(size_t)label])
                                   : text_format("%.15g", label);
}

static void list_classes(const struct schema *schema, const struct classes *classes,
                         struct text *words)
{
    enum { LISTED = 6 };
    for (size_t i = 0; i < MIN(classes->labels.count, LISTED); i++) {
        char *name = name_of(schema, classes->labels.items[i]);
        text_add(words, "%s%.40s", i > 0 ? ", " : "", name);
        free(name);
    }
    if (classes->labels.count > LISTED) text_add(words, ", ...");
}

static enum psim_task choose_task(const struct schema *schema, const struct classes *classes)
{
    const struct model_settings *model = &schema->scenario->model;
    if (model->type->task != PSIM_ANY_TASK) return model->type->task;
    if (model->task != TASK_DETECTED)
        return model->task == TASK_REGRESSION ? PSIM_REGRESSION : PSIM_CLASSES;
    bool counts_from_zero = classes->labels.count > 1 && classes->labels.count <= CLASSES_MAX;
    for (size_t i = 0; i < classes->labels.count; i++)
        counts_from_zero &= classes->labels.items[i] == (double)i;
    return schema->has_text_labels || classes->labels.count == 2 || counts_from_zero
               ? PSIM_CLASSES
               : PSIM_REGRESSION;
}

/* What the model needs and the labels are not, or NULL. */
static const char *unmet_need(const struct schema *schema, const struct classes *classes,
                              enum psim_task task)
{
    const size_t count = classes->labels.count;
    if (task == PSIM_REGRESSION)
        return schema->has_text_labels ? "numbers (logistic and softmax take words)" : NULL;
    if (count < 2) return "at least two classes";
    if (task == PSIM_TWO_CLASSES)
        return count > 2 ? "two classes (softmax takes more, and linear quantities)" : NULL;
    for (size_t i = 0; i < count && count > 2; i++)
        if (classes->labels.items[i] != floor(classes->labels.items[i]))
            return "words or whole numbers (linear takes quantities)";
    return count > CLASSES_MAX ? "no more than the limit of 100,000 classes" : NULL;
}

static bool check_task(const struct schema *schema, const struct classes *classes,
                       enum psim_task task, struct problems *problems)
{
    const char *need = unmet_need(schema, classes, task);
    if (!need) return true;
    const struct scenario *scenario = schema->scenario;
    const size_t count = classes->labels.count;
    struct text found = {0};
    if (schema->label) text_add(&found, "'%.60s' ", schema->label);
    text_add(&found, "in %s has %s%zu value%s: ", scenario->data.file,
             count > CLASSES_MAX ? "at least " : "", count, plural(count));
    list_classes(schema, classes, &found);
    if (schema->format == FORMAT_CSV) text_add(&found, "; [data] label chooses another column");
    problems_error(problems, scenario_place(scenario, "model", "kind"),
                   "the model '%s' needs labels that are %s, but the label %s",
                   scenario->model.type->name, need, found.items);
    free(found.items);
    return false;
}

/* `classes` is NULL for quantities. */
static bool convert(const struct raw_rows *raw_rows, const struct classes *classes,
                    struct dataset *set)
{
    set->classes = classes ? (uint32_t)classes->labels.count : 0;
    set->labels = NEW_UNSET(float, raw_rows->labels.count);
    for (size_t r = 0; r < raw_rows->labels.count; r++) {
        const double label = raw_rows->labels.items[r];
        set->labels[r] =
            classes ? (float)(id_map_get(&classes->from_one, bits_of(label)) - 1) : (float)label;
        if (!classes || set->labels[r] >= 0) continue;
        problems_error(raw_rows->source.problems, (struct place){raw_rows->source.place.file, 0},
                       "the label %.15g of row %zu is not in the training file", label, r + 1);
        return false;
    }
    return true;
}

/* Where classes are large, a word that occurs once is more likely a slip than a class. */
static void warn_of_stray_word(const struct schema *schema, const struct raw_rows *raw_rows)
{
    enum { LARGE_CLASS_ROWS = 5 };
    const size_t count = schema->label_words.words.count;
    if (count < 3 || raw_rows->labels.count < LARGE_CLASS_ROWS * count) return;
    size_t *rows = NEW_ARRAY(size_t, count);
    for (size_t r = 0; r < raw_rows->labels.count; r++) rows[(size_t)raw_rows->labels.items[r]]++;
    size_t word = 0;
    while (word < count && rows[word] != 1) word++;
    free(rows);
    if (word < count)
        problems_warning(raw_rows->source.problems, (struct place){raw_rows->source.place.file, 0},
                         "the label '%.60s' is a class of one row; is it misspelt?",
                         schema->label_words.words.items[word]);
}

static void describe(const struct schema *schema, const struct classes *classes,
                     struct data_facts *facts, struct text *words)
{
    enum { NAMED = 1000 };

    for (size_t i = 0; i < MIN(classes->labels.count, NAMED); i++)
        VECTOR_PUSH(facts->class_names, name_of(schema, classes->labels.items[i]));
    text_add(words, ", with %zu classes (", classes->labels.count);
    list_classes(schema, classes, words);
    text_add(words, ")");
}

bool labels_assign(const struct schema *schema, const struct raw_rows raw_rowss[2],
                   struct dataset *const sets[2], struct data_facts *facts, struct text *words)
{
    struct classes classes = collect_classes(schema, &raw_rowss[0]);
    const enum psim_task task = choose_task(schema, &classes);
    const struct classes *used = task == PSIM_REGRESSION ? NULL : &classes;
    const bool is_sound = check_task(schema, &classes, task, raw_rowss[0].source.problems) &&
                          convert(&raw_rowss[0], used, sets[0]) &&
                          convert(&raw_rowss[1], used, sets[1]);
    if (is_sound) warn_of_stray_word(schema, &raw_rowss[0]);
    if (is_sound && used) describe(schema, used, facts, words);
    free(classes.labels.items);
    id_map_free(&classes.from_one);
    return is_sound;
}
