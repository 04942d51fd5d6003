#include "sim/data/name_list.h"

#include <string.h>

enum { RANGE_MAX = 100000 };

/* False if `item` is no range. */
static bool add_range(struct name_list *names, const char *item)
{
    static const char digits[] = "0123456789";
    const size_t stem = strcspn(item, digits);
    char *end = NULL;
    const unsigned long first = strtoul(item + stem, &end, 10);
    if (strncmp(end, "..", 2) != 0 || strncmp(end + 2, item, stem) != 0 ||
        strspn(end + 2 + stem, digits) == 0)
        return false;
    const unsigned long last = strtoul(end + 2 + stem, &end, 10);
    if (*end || last < first || last - first >= RANGE_MAX) return false;
    for (unsigned long i = 0; i <= last - first; i++)
        VECTOR_PUSH(*names, text_format("%.*s%lu", (int)stem, item, first + i));
    return true;
}

struct name_list name_list_parse(const char *list)
{
    struct name_list names = {0};
    char *copy = list ? text_copy(list) : NULL;
    for (char *rest = copy; rest;) {
        const char *item = text_unquote(text_split(&rest, ','));
        if (*item && !add_range(&names, item)) VECTOR_PUSH(names, text_copy(item));
    }
    free(copy);
    return names;
}

void name_list_free(struct name_list *names)
{
    for (size_t i = 0; i < names->count; i++) free(names->items[i]);
    free(names->items);
}
