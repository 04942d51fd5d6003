/* cells.h: one line of a table, cut into trimmed and unquoted cells. */
#pragma once

#include "sim/text/text.h"

/* As a separator, a space stands for any run of spaces and tabs. */
enum { NO_SEPARATOR = '\n' };

struct cells {
    char **items;
    size_t count;
    size_t capacity;
    size_t filled; /* The count, less the empty cells at the end. */
};

/* Both overwrite `cells`, which then point into `line`, or into `copy`. */
void cells_split(struct cells *cells, char *line, char separator);
void cells_split_copy(struct cells *cells, const char *line, char separator, struct text *copy);
