/* Which format a data file has, by the votes of its first lines. */
#include "sim/data/readers.h"
#include "sim/data/words.h"

#include <string.h>

static bool starts_with_digit(const char *line)
{
    line += strspn(line, " \t");
    return *line >= '0' && *line <= '9';
}

/* False if the line does not have the format. */
static bool cut_copy(struct words *words, struct text *copy, const char *line,
                     enum data_format format)
{
    copy->count = 0;
    text_add(copy, "%s", line);
    char *wrong = words_cut(words, copy->items, format);
    free(wrong);
    return !wrong;
}

static size_t count_words(const char *line)
{
    size_t count = 0;
    for (; *(line += strspn(line, " \t")); line += strcspn(line, " \t")) count++;
    return count;
}

/* A table's row may pass for counts and values by chance, but most rows do not, and not with one
 * number of groups. Paddle forbids a count of 0, so only rows of unequal lengths may have one. */
static bool is_multislot(const struct source *source)
{
    enum { AGREEING_PER_FAULTY = 3 };
    size_t width = 0;
    bool is_ragged = false;
    for (size_t i = 0; i < source->sample.count; i++) {
        const char *line = source->sample.items[i].text;
        if (!starts_with_digit(line)) continue;
        is_ragged |= width > 0 && count_words(line) != width;
        width = count_words(line);
    }
    struct words words = {0};
    struct text copy = {0};
    struct id_map votes = {0};
    int64_t lines = 0;
    int64_t best = 0;
    bool has_header = false;
    for (size_t i = 0; i < source->sample.count; i++) {
        const char *line = source->sample.items[i].text;
        if (pairs_is_comment(line)) continue;
        has_header |= lines == 0 && !starts_with_digit(line) && count_words(line) == width;
        if (lines == 0 && !starts_with_digit(line)) continue;
        lines++;
        if (!cut_copy(&words, &copy, line, FORMAT_MULTISLOT) || words.groups < 2 ||
            (words.has_empty_group && !is_ragged))
            continue;
        const int64_t count = ++*id_map_at(&votes, words.groups);
        best = MAX(best, count);
    }
    id_map_free(&votes);
    free(copy.items);
    words_free(&words);
    return best > 0 && (is_ragged || !has_header) &&
           (lines - best) * (is_ragged ? 1 : AGREEING_PER_FAULTY) <= best;
}

/* Ids are many and slots few. A label that every line names on the left settles it. */
static bool has_ids_on_the_left(const struct source *source, const char *label)
{
    struct words words = {0};
    struct text copy = {0};
    struct vocabulary left = {0};
    struct vocabulary right = {0};
    size_t lines = 0;
    size_t labelled = 0;
    for (size_t i = 0; i < source->sample.count; i++) {
        if (!cut_copy(&words, &copy, source->sample.items[i].text, FORMAT_ID_SLOT)) continue;
        lines += words.count > 0;
        bool has_label = false;
        for (size_t w = 0; w < words.count; w++) {
            const struct word *word = &words.items[w];
            vocabulary_add(&left, word->value);
            vocabulary_add(&right, word->name);
            has_label |= slot_names_is_label(word->value, label);
        }
        labelled += has_label;
    }
    const bool is_reversed = left.words.count > right.words.count &&
                             (label ? labelled < lines : labelled == 0) &&
                             starts_with_digit(left.words.items[0]);
    vocabulary_free(&left);
    vocabulary_free(&right);
    free(copy.items);
    words_free(&words);
    return is_reversed;
}

enum data_format format_detect(const struct source *source, const struct schema *schema)
{
    size_t votes[FORMAT_COUNT] = {0};
    for (size_t i = 0; i < source->sample.count; i++) {
        const char *line = source->sample.items[i].text;
        /* A LIBSVM row of zeros is its label alone. */
        if (!pairs_is_comment(line) && !pairs_is_one_word(line))
            votes[pairs_format_of_line(line, &(struct notation){0})]++;
    }
    enum data_format best =
        votes[FORMAT_SLOTS] > votes[FORMAT_LIBSVM] ? FORMAT_SLOTS : FORMAT_LIBSVM;
    if (votes[FORMAT_LIBFFM] > votes[best]) best = FORMAT_LIBFFM;
    if (votes[best] < MAX(votes[FORMAT_CSV], 1)) best = FORMAT_CSV;

    /* A test file may be too short to tell, so it is taken to be like the training file. */
    if (best == FORMAT_CSV && schema->format != FORMAT_CSV &&
        (schema->format == FORMAT_MULTISLOT || is_multislot(source)))
        return FORMAT_MULTISLOT;
    if (best == FORMAT_SLOTS && schema->format != FORMAT_SLOTS &&
        (schema->format == FORMAT_ID_SLOT ||
         has_ids_on_the_left(source, schema->scenario->data.label)))
        return FORMAT_ID_SLOT;
    return best;
}
