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

bool pairs_is_comment(const char *line)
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

/* The format that a word after the first suggests. */
static enum data_format format_of_pair(const char *key, const char *value, bool has_label)
{
    if (!value || strpbrk(key, ",;|") || strpbrk(value, ";|")) return FORMAT_CSV;
    const char *colon = strchr(value, ':');
    if (colon)
        return has_label && numeral_survey(colon + 1, &(struct notation){0}) ? FORMAT_LIBFFM
                                                                             : FORMAT_CSV;
    const bool is_index = text_equal(key, "qid") || !key[strspn(key, "0123456789")];
    return has_label && is_index ? FORMAT_LIBSVM : FORMAT_SLOTS;
}

enum data_format pairs_format_of_line(const char *line, struct notation *notation)
{
    char *copy = text_copy(line);
    char *rest = copy;
    char *value = NULL;
    const char *first = pairs_next(&rest, &value);
    const bool has_label = !value;
    const bool is_numbered = first && strchr("+-.0123456789", *first);
    enum data_format format = first && may_start_row(first) ? FORMAT_DETECTED : FORMAT_CSV;
    size_t pairs = 0;
    for (const char *key; format != FORMAT_CSV && (key = pairs_next(&rest, &value)); pairs++) {
        /* A fault further on is for the format's reader to report. */
        if (pairs < PAIRS_TO_TELL) {
            const enum data_format next = format_of_pair(key, value, has_label);
            format = pairs == 0 || next == format ? next : FORMAT_CSV;
        }
        /* "Heart data: part" is a title. */
        if (format == FORMAT_SLOTS && has_label && !is_numbered) format = FORMAT_CSV;
        if (format != FORMAT_CSV && value)
            numeral_survey(strchr(value, ':') ? strchr(value, ':') + 1 : value, notation);
    }
    free(copy);
    return pairs == 0 ? FORMAT_CSV : format;
}

bool pairs_is_one_word(const char *line)
{
    line += strspn(line, " \t");
    line += strcspn(line, " \t,;|");
    return !line[strspn(line, " \t")];
}

/* Words, with no pair among them and no number first. */
static bool is_title(const char *line)
{
    line += strspn(line, " \t");
    for (const char *colon = strchr(line, ':'); colon; colon = strchr(colon + 1, ':'))
        if (colon[1] && !is_space(colon[1])) return false;
    return !strchr("+-.0123456789", *line) && !pairs_is_one_word(line);
}

void pairs_begin(struct source *source)
{
    for (size_t i = 0; i < source->sample.count; i++)
        pairs_format_of_line(source->sample.items[i].text, &source->notation);
    while (source->sample_taken + 1 < source->sample.count) {
        const char *line = source->sample.items[source->sample_taken].text;
        if (!pairs_is_comment(line) &&
            (!is_title(line) || pairs_format_of_line(line, &source->notation) != FORMAT_CSV))
            break;
        source_next(source);
        source_skip(source);
    }
}

char *pairs_next_line(struct source *source)
{
    char *line = NULL;
    while ((line = source_next(source)) && pairs_is_comment(line)) source_skip(source);
    return line;
}
