#include "sim/observe/violations.h"

void violations_add(struct violations *violations, const char *invariant, int64_t time_ns,
                    const char *format, ...)
{
    if (violations->count++ >= VIOLATIONS_KEPT) return;
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&message, format, arguments);
    va_end(arguments);
    /* Some are found long after they began, and the earliest is the likeliest cause. */
    uint64_t at = violations->count - 1;
    for (; at > 0 && violations->kept[at - 1].time_ns > time_ns; at--)
        violations->kept[at] = violations->kept[at - 1];
    violations->kept[at] = (struct violation){invariant, time_ns, message.items};
}

void violations_free(struct violations *violations)
{
    for (uint64_t i = 0; i < MIN(violations->count, VIOLATIONS_KEPT); i++)
        free(violations->kept[i].message);
}
