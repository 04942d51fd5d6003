#include "sim/data/table.h"

#include <string.h>

bool table_open(struct table *table, struct source *source, struct dialect_hints hints)
{
    *table = (struct table){.source = source};
    struct dialect *dialect = &table->dialect;
    if (!dialect_detect(source, hints, dialect)) return false;
    for (size_t line = 0; line < dialect->first_row; line++) {
        const char *text = source_next(source);
        table->part = source->place.file;
        if (line == dialect->header)
            cells_split_copy(&table->names, dialect_uncomment(text), dialect->separator,
                             &table->header);
        else
            source_skip(source);
    }
    return true;
}

void table_close(struct table *table)
{
    free(table->dialect.kinds);
    free(table->names.items);
    free(table->header.items);
    free(table->row.items);
}

bool table_is_header(const struct table *table, const struct cells *cells)
{
    if (cells->filled != table->names.filled) return false;
    for (size_t i = 0; i < table->names.filled; i++)
        if (strcmp(cells->items[i], table->names.items[i]) != 0) return false;
    return true;
}

/* A spreadsheet's row of totals would pass for data if its first column is not used. */
static bool is_total(const struct table *table)
{
    static const char *const words[] = {"total", "totals", "subtotal", "grand total",
                                        "sum",   "mean",   "average"};
    const char *first = table->row.filled > 0 ? table->row.items[0] : "";
    if (*first <= '9' || table->starts_with_class) return false;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (!text_equal(first, words[i])) continue;
        problems_warning(table->source->problems, table->source->place,
                         "the row '%s' is left out, as a summary of the others", first);
        return true;
    }
    return false;
}

static bool check_width(struct table *table)
{
    const size_t width = table->dialect.width;
    const struct cells *row = &table->row;
    if (row->filled > width)
        return source_refuse(table->source,
                             "column %zu: the row has %zu cells, but the table has %zu column%s",
                             width + 1, row->filled, width, plural(width));
    return row->count >= width ||
           table_refuse_cell(table, row->count,
                             text_format("the value is missing: the row has %zu of %zu cells",
                                         row->count, width));
}

/* A part's first line is a header if most of its cells are the names of columns. */
static bool has_most_names(const struct table *table)
{
    size_t count = 0;
    for (size_t i = 0; i < table->row.filled; i++) {
        const char *cell = table->row.items[i];
        count += *cell && !numeral_survey(cell, &(struct notation){0}) &&
                 table_named(table, cell) != NO_COLUMN;
    }
    return count > 0 && 2 * count >= table->row.filled;
}

static bool check_part_header(const struct table *table)
{
    for (size_t i = 0; i < MAX(table->row.filled, table->names.filled); i++) {
        const char *name = i < table->row.filled ? table->row.items[i] : "";
        if (!text_alike(name, table_name(table, i)))
            return source_refuse(table->source,
                                 "column %zu: this file's header has '%.60s' where the first "
                                 "file's has '%.60s'; give every part the same columns, in the "
                                 "same order",
                                 i + 1, name, table_name(table, i));
    }
    return true;
}

bool table_next(struct table *table)
{
    struct source *source = table->source;
    for (char *line; (line = source_next(source));) {
        /* A row may start with "#N/A" or "#17". */
        const bool has_hash = line[0] == '#';
        const bool is_comment = dialect_uncomment(line) != line;
        cells_split(&table->row, line, table->dialect.separator);
        if (is_comment || (has_hash && table->row.count < table->dialect.width) ||
            table_is_header(table, &table->row) || is_total(table)) {
            source_skip(source);
            continue;
        }
        const bool starts_part = table->part && source->place.file != table->part;
        table->part = source->place.file;
        if (starts_part && has_most_names(table)) {
            if (!check_part_header(table)) return false;
            source_skip(source);
            continue;
        }
        if (++table->rows > ROWS_MAX)
            return source_refuse(source, "a file is limited to 1,000,000,000 rows");
        return check_width(table);
    }
    if (table->rows == 0 && !source_failed(source))
        source_refuse(source, "the table has a header and no rows");
    return false;
}

const char *table_name(const struct table *table, size_t column)
{
    return column < table->names.count ? table->names.items[column] : "";
}

size_t table_named(const struct table *table, const char *name)
{
    size_t found = NO_COLUMN;
    for (size_t i = 0; i < table->names.filled; i++) {
        if (strcmp(table->names.items[i], name) == 0) return i;
        if (found == NO_COLUMN && text_alike(table->names.items[i], name)) found = i;
    }
    return found;
}

static void explain_absence(const struct table *table, const char *column, struct text *why)
{
    enum { LISTED = 12 };
    const size_t width = table->dialect.width;
    struct nearest nearest = {.wrong = column};
    text_add(why, "has no column '%.60s'; ", column);
    if (table->names.filled == 0)
        text_add(why, "it has no header, so give a number from 1 to %zu", width);
    for (size_t i = 0; i < table->names.filled; i++) {
        if (i < LISTED) text_add(why, "%s'%.40s'", i > 0 ? ", " : "it has ", table_name(table, i));
        nearest_offer(&nearest, table_name(table, i));
    }
    if (table->names.filled > LISTED) text_add(why, " and %zu more", width - LISTED);
    if (nearest.best) text_add(why, "; did you mean '%s'?", nearest.best);
}

size_t table_find(const struct table *table, const char *column, const char *key,
                  struct place place)
{
    struct text why = {0};
    size_t found = table_named(table, column);
    for (size_t i = table->names.filled; found != NO_COLUMN && i-- > found + 1 && !why.items;)
        if (strcmp(table_name(table, i), table_name(table, found)) == 0)
            text_add(&why, "has '%.60s' as columns %zu and %zu; give the number", column, found + 1,
                     i + 1);
    if (found == NO_COLUMN && !column[strspn(column, "0123456789")]) {
        const unsigned long long number = strtoull(column, NULL, 10);
        if (number >= 1 && number <= table->dialect.width)
            found = (size_t)number - 1;
        else
            text_add(&why, "has no column %.20s; they count from 1 to %zu", column,
                     table->dialect.width);
    } else if (found == NO_COLUMN) {
        explain_absence(table, column, &why);
    }
    if (!why.items) return found;
    problems_error(table->source->problems, place, "%s: %s %s", key, table->source->path,
                   why.items);
    free(why.items);
    return NO_COLUMN;
}

bool table_refuse_cell(struct table *table, size_t column, char *cause)
{
    const char *name = table_name(table, column);
    if (*name)
        source_refuse(table->source, "column %zu (%.60s): %s", column + 1, name, cause);
    else
        source_refuse(table->source, "column %zu: %s", column + 1, cause);
    free(cause);
    return false;
}
