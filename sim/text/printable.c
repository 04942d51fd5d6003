#include "sim/text/printable.h"

#include "sim/text/text.h"

#include <utf8proc.h>

static bool is_printable(utf8proc_int32_t character)
{
    const utf8proc_category_t category = utf8proc_category(character);
    return category != UTF8PROC_CATEGORY_CC && category != UTF8PROC_CATEGORY_CF &&
           category != UTF8PROC_CATEGORY_ZL && category != UTF8PROC_CATEGORY_ZP;
}

static char *copy(const char *string, bool keeps_lines)
{
    struct text text = {0};
    while (*string) {
        utf8proc_int32_t character = 0;
        const utf8proc_ssize_t size =
            utf8proc_iterate((const utf8proc_uint8_t *)string, -1, &character);
        if (*string == '\t' || *string == '\n' || *string == '\r')
            text_add(&text, keeps_lines && *string == '\n' ? "\n" : " ");
        else if (size > 0 && is_printable(character))
            text_add(&text, "%.*s", (int)size, string);
        else
            text_add(&text, "\uFFFD");
        string += MAX(1, size);
    }
    return text_take(&text);
}

char *printable_copy(const char *string)
{
    return copy(string, false);
}

char *printable_copy_lines(const char *string)
{
    return copy(string, true);
}
