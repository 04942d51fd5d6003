/* string_list.h: a list of strings that it owns. */
#pragma once

#include "sim/text/text.h"

/* All zeros is empty. */
struct strings {
    char **items;
    size_t count;
    size_t capacity;
};

/* The trimmed pieces of `text`; none if it is NULL or empty. */
struct strings strings_split(const char *text, char separator);
char *strings_join(const struct strings *strings);
/* `count` if it is not there. */
size_t strings_find(const struct strings *strings, const char *string);
/* The items with NULL after the last, as execve wants them. */
char **strings_terminated(struct strings *strings);
void strings_free(struct strings *strings);

static inline bool strings_have(const struct strings *strings, const char *string)
{
    return strings_find(strings, string) < strings->count;
}
