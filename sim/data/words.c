#include "sim/data/words.h"

#include "sim/data/readers.h"

#include <string.h>

static char *cut_pairs(struct words *words, char *line, enum data_format format)
{
    char *value = NULL;
    for (char *name; (name = pairs_next(&line, &value));) {
        struct word word = {name, value, NULL, words->count + 1};
        char *colon = value ? strchr(value, ':') : NULL;
        if (!value && word.column == 1 && format != FORMAT_ID_SLOT) {
            word = (struct word){"label", text_unquote(name), NULL, 1};
        } else if (!value || !*name || (format == FORMAT_LIBFFM && !colon)) {
            return text_format("column %zu: '%.40s%s%.40s' is not %s", word.column, name,
                               value ? ":" : "", value ? value : "",
                               format == FORMAT_LIBFFM    ? "a field:index:value triple"
                               : format == FORMAT_ID_SLOT ? "an id:slot pair"
                                                          : "a name:value pair");
        } else if (format == FORMAT_LIBFFM) {
            *colon = '\0';
            word.weight = colon + 1;
        } else if (format == FORMAT_ID_SLOT) {
            if (!*value || value[strspn(value, "0123456789")])
                return text_format("column %zu: the slot '%.40s' is not a whole number",
                                   word.column, value);
            word = (struct word){value, name, NULL, word.column};
        }
        VECTOR_PUSH(*words, word);
    }
    return NULL;
}

static char *cut_groups(struct words *words, char *line)
{
    size_t column = 0;
    unsigned long left = 0;
    char *rest = NULL;
    for (const char *text = strtok_r(line, " \t", &rest); text && *text != '#';
         text = strtok_r(NULL, " \t", &rest)) {
        column++;
        if (left > 0) {
            left--;
            VECTOR_PUSH(*words,
                        (struct word){words->numbers.items[words->groups - 1], text, NULL, column});
            continue;
        }
        if (text[strspn(text, "0123456789")])
            return text_format("column %zu: '%.40s' is not a count of values; if the file is a "
                               "table, set [data] format = csv",
                               column, text);
        left = strtoul(text, NULL, 10);
        words->has_empty_group |= left == 0;
        if (++words->groups > words->numbers.count)
            VECTOR_PUSH(words->numbers, text_format("%zu", words->groups));
    }
    return left == 0 ? NULL
                     : text_format("column %zu: the line ends %lu value%s short of the count of "
                                   "group %zu; if the file is a table, set [data] format = csv",
                                   column + 1, left, plural(left), words->groups);
}

char *words_cut(struct words *words, char *line, enum data_format format)
{
    words->count = words->groups = 0;
    words->has_empty_group = false;
    return format == FORMAT_MULTISLOT ? cut_groups(words, line) : cut_pairs(words, line, format);
}

void words_free(struct words *words)
{
    for (size_t i = 0; i < words->numbers.count; i++) free(words->numbers.items[i]);
    free(words->numbers.items);
    free(words->items);
}
