#include "sim/data/cells.h"

static bool is_padding(char c, char separator)
{
    return c == ' ' || (c == '\t' && separator != '\t');
}

static bool ends_cell(char c, char separator)
{
    return c == separator || c == '\0' || (c == '\t' && separator == ' ');
}

/* Quotes count only if nothing but padding follows them. */
static char *find_end(char *cell, char separator)
{
    char *closing = *cell == '"' || *cell == '\'' ? text_closing_quote(cell) : NULL;
    char *end = closing ? closing + 1 : cell;
    while (separator != ' ' && is_padding(*end, separator)) end++;
    if (closing && ends_cell(*end, separator)) return end;
    for (end = cell; !ends_cell(*end, separator);) end++;
    return end;
}

void cells_split(struct cells *cells, char *line, char separator)
{
    cells->count = cells->filled = 0;
    for (bool goes_on = true; goes_on;) {
        while (is_padding(*line, separator)) line++;
        char *cell = line;
        char *end = find_end(cell, separator);
        goes_on = *end != '\0';
        line = end + 1;
        while (end > cell && is_padding(end[-1], separator)) end--;
        *end = '\0';
        const bool may_be_quoted = *cell == '"' || *cell == '\'' || (unsigned char)*cell >= 0x80;
        if (may_be_quoted) cell = text_trim(text_unquote(cell));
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
