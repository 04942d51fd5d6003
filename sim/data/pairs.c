#include "sim/data/readers.h"

#include <string.h>

enum { PAIRS_TO_TELL = 3 };

static bool is_space(char c)
{
    return c == ' ' || c == '\t';
}

static char *skip_spaces(char *c)
{
    while (is_space(*c)) c++;
    return c;
}

char *pairs_next(char **rest, char **value)
{
    char *word = skip_spaces(*rest);
    if (!*word || *word == '#') return NULL;
    char *end = word;
    while (*end && *end != ':' && !is_space(*end)) end++;
    char *colon = skip_spaces(end);
    *value = NULL;
    if (*colon == ':') {
        char *start = skip_spaces(colon + 1);
        *end = '\0';
        for (end = start; *end && !is_space(*end);) end++;
        /* In "1: 2:5" the first has no value. */
        if (start > colon + 1 && memchr(start, ':', (size_t)(end - start))) start = end = colon + 1;
        *value = start;
    }
    *rest = end + (*end != '\0');
    *end = '\0';
    return word;
}

static bool is_comment(const char *line)
{
    return line[strspn(line, " \t")] == '#';
}

/* A name or a label, but not the first cells of a table's row, nor the date before a "10:30". */
static bool may_start_row(const char *word)
{
    if (!strchr("+-.0123456789", *word)) return !strpbrk(word, ",;|");
    return !word[1 + strspn(word + 1, "0123456789,")] ||
           numeral_survey(word, &(struct notation){0});
}

/* FORMAT_CSV for a line that is neither of the others. `notation` learns from its values. */
static enum data_format format_of_line(const char *line, struct notation *notation)
{
    char *copy = text_copy(line);
    char *rest = copy;
    char *value = NULL;
    const char *first = pairs_next(&rest, &value);
    const bool has_label = !value;
    bool is_pairs = first && may_start_row(first);
    size_t pairs = 0;
    for (const char *key; is_pairs && (key = pairs_next(&rest, &value)); pairs++) {
        /* A fault further on is for the format's reader to report. */
        if (pairs < PAIRS_TO_TELL)
            is_pairs = value && !strpbrk(key, ",;|") && !strpbrk(value, ":;|") &&
                       (!has_label || text_equal(key, "qid") || !key[strspn(key, "0123456789")]);
        if (is_pairs && value) numeral_survey(value, notation);
    }
    free(copy);
    if (!is_pairs || pairs == 0) return FORMAT_CSV;
    return has_label ? FORMAT_LIBSVM : FORMAT_SLOTS;
}

static bool is_one_word(const char *line)
{
    line += strspn(line, " \t");
    line += strcspn(line, " \t,;|");
    return !line[strspn(line, " \t")];
}

enum data_format pairs_detect_format(const struct source *source)
{
    size_t votes[FORMAT_SLOTS + 1] = {0};
    for (size_t i = 0; i < source->sample.count; i++) {
        const char *line = source->sample.items[i].text;
        /* A LIBSVM row of zeros is its label alone. */
        if (!is_comment(line) && !is_one_word(line))
            votes[format_of_line(line, &(struct notation){0})]++;
    }
    const enum data_format pairs =
        votes[FORMAT_SLOTS] > votes[FORMAT_LIBSVM] ? FORMAT_SLOTS : FORMAT_LIBSVM;
    return votes[pairs] >= MAX(votes[FORMAT_CSV], 1) ? pairs : FORMAT_CSV;
}

/* Words, with no pair among them and no number first. */
static bool is_title(const char *line)
{
    line += strspn(line, " \t");
    for (const char *colon = strchr(line, ':'); colon; colon = strchr(colon + 1, ':'))
        if (colon[1] && !is_space(colon[1])) return false;
    return !strchr("+-.0123456789", *line) && !is_one_word(line);
}

void pairs_begin(struct source *source)
{
    for (size_t i = 0; i < source->sample.count; i++)
        format_of_line(source->sample.items[i].text, &source->notation);
    while (source->sample_taken + 1 < source->sample.count) {
        const char *line = source->sample.items[source->sample_taken].text;
        if (!is_comment(line) &&
            (!is_title(line) || format_of_line(line, &source->notation) != FORMAT_CSV))
            break;
        source_next(source);
        source_skip(source);
    }
}

char *pairs_next_line(struct source *source)
{
    char *line = NULL;
    while ((line = source_next(source)) && is_comment(line)) source_skip(source);
    return line;
}

bool pairs_end_row(struct raw_rows *raw_rows)
{
    if (raw_rows->row_ends.count == ROWS_MAX)
        return source_refuse(&raw_rows->source, "a file is limited to 1,000,000,000 rows");
    if (!SOURCE_RESERVE(&raw_rows->source, raw_rows->row_ends, 1)) return false;
    VECTOR_PUSH(raw_rows->row_ends, raw_rows->keys.count);
    return true;
}
