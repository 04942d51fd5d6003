/* name_list.h: the columns or slots that a key lists: "site, 4, C1..C26, 15..40". */
#pragma once

#include "sim/text/text.h"

struct name_list {
    char **items;
    size_t count;
    size_t capacity;
};

/* `list` may be NULL. A range is of numbers, after the same letters at both ends. */
struct name_list name_list_parse(const char *list);
void name_list_free(struct name_list *names);
