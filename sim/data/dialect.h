/* dialect.h: how a table is laid out, worked out from its first lines. */
#pragma once

#include "sim/data/source.h"

#define NO_HEADER SIZE_MAX

enum column_kind { COLUMN_EMPTY, COLUMN_TEXT, COLUMN_NUMBERS };

struct dialect {
    char separator;
    size_t width;
    enum column_kind *kinds; /* By most of a column's cells. */
    size_t header;           /* These two are places in the source's sample. */
    size_t first_row;
};

/* What the scenario says of the table. */
struct dialect_hints {
    enum header_choice header;
    const char *column; /* A column that it asks for, by name or number; or NULL. */
    bool allows_gaps;   /* Empty cells are no fault. */
    size_t width;       /* Of the table that this one goes with, or 0. */
};

/* False after an error. The caller frees `kinds` either way. */
bool dialect_detect(struct source *source, struct dialect_hints hints, struct dialect *dialect);

/* The header's line without the "# " that numpy.savetxt puts before it. */
const char *dialect_uncomment(const char *line);
