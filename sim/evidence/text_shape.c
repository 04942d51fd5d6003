#include "sim/evidence/text_shape.h"

#include "sim/text/text.h"
#include "src/base/fatal.h"

bool shape_matches(const char *shape, int flags, const char *text,
                   regmatch_t groups[SHAPE_GROUPS_MAX])
{
    static struct {
        const char *shape;
        regex_t regex;
    } compiled[128];
    size_t at = 0;
    while (compiled[at].shape && compiled[at].shape != shape) at++;
    if (!compiled[at].shape) {
        struct text expanded = {0};
        text_add(&expanded, "%s", *shape ? "" : "^");
        for (const char *next = shape; *next; next++)
            text_add(&expanded, *next == '#' ? "([0-9]+)" : "%c", *next);
        ASSERT(at + 1 < COUNT_OF(compiled) &&
               regcomp(&compiled[at].regex, expanded.items, REG_EXTENDED | flags) == 0);
        compiled[at].shape = shape;
        free(expanded.items);
    }
    return regexec(&compiled[at].regex, text, SHAPE_GROUPS_MAX, groups, 0) == 0;
}
