#include "tools/psim/launch/string_list.h"

#include <string.h>

struct strings strings_split(const char *text, char separator)
{
    struct strings strings = {0};
    if (!text || !text[0]) return strings;
    char *copy = text_copy(text);
    for (char *rest = copy; rest;)
        VECTOR_PUSH(strings, text_copy(text_trim(strsep(&rest, (char[]){separator, '\0'}))));
    free(copy);
    return strings;
}

char *strings_join(const struct strings *strings)
{
    struct text text = {0};
    for (size_t i = 0; i < strings->count; i++)
        text_add(&text, "%s%s", i > 0 ? "," : "", strings->items[i]);
    return text_take(&text);
}

size_t strings_find(const struct strings *strings, const char *string)
{
    size_t i = 0;
    while (i < strings->count && strcmp(strings->items[i], string) != 0) i++;
    return i;
}

char **strings_terminated(struct strings *strings)
{
    VECTOR_RESERVE(*strings, strings->count + 1);
    strings->items[strings->count] = NULL;
    return strings->items;
}

void strings_free(struct strings *strings)
{
    for (size_t i = 0; i < strings->count; i++) free(strings->items[i]);
    free(strings->items);
    *strings = (struct strings){0};
}
