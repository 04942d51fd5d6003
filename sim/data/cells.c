#include "sim/data/cells.h"

#include <string.h>

static bool is_padding(char c, char separator)
{
    return c == ' ' || (c == '\t' && separator != '\t');
}

static bool ends_cell(char c, char separator)
{
    return c == separator || c == '\0' || (c == '\t' && separator == ' ');
}

/* If the cell is quoted, takes its quotes off and returns where it ends. Otherwise NULL. */
static char *unquote(char *cell, char separator)
{
    const char quote = *cell;
    char *closing = strchr(cell + 1, quote);
    while (closing && closing[1] == quote) closing = strchr(closing + 2, quote);
    if (!closing) return NULL;
    char *end = closing + 1;
    while (separator != ' ' && is_padding(*end, separator)) end++;
    if (!ends_cell(*end, separator)) return NULL;
    char *to = cell;
    for (const char *from = cell + 1; from < closing; from += 1 + (*from == quote)) *to++ = *from;
    *to = '\0';
    return end;
}

void cells_split(struct cells *cells, char *line, char separator)
{
    cells->count = cells->filled = 0;
    for (bool goes_on = true; goes_on;) {
        while (is_padding(*line, separator)) line++;
        char *cell = line;
        char *end = *cell == '"' || *cell == '\'' ? unquote(cell, separator) : NULL;
        const bool is_plain = !end && (unsigned char)*cell < 0x80;
        if (!end)
            for (end = cell; !ends_cell(*end, separator);) end++;
        goes_on = *end != '\0';
        *end = '\0';
        line = end + 1;
        if (!is_plain) cell = text_unquote_curly(text_trim(cell));
        while (is_plain && end > cell && is_padding(end[-1], separator)) *--end = '\0';
        VECTOR_PUSH(*cells, cell);
        if (*cell) cells->filled = cells->count;
    }
}

void cells_split_copy(struct cells *cells, const char *line, char separator, struct text *copy)
{
    copy->count = 0;
    text_add(copy, "%s", line);
    cells_split(cells, copy->items, separator);
}
