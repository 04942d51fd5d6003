#include "sim/data/dialect.h"

#include "sim/data/cells.h"
#include "src/base/id_map.h"

#include <string.h>

/* One line of the sample under one separator. */
struct dialect_survey {
    struct source *source;
    struct dialect_hints hints;
    struct dialect *dialect;
    struct cells cells;
    struct text copy;
    size_t most_cells; /* In a line that is no comment. */
};

const char *dialect_uncomment(const char *line)
{
    const char *start = line + strspn(line, " ");
    const size_t hashes = strspn(start, "#");
    return hashes > 0 && start[hashes] == ' ' ? start + hashes + 1 : line;
}

static const char *line_at(const struct dialect_survey *survey, size_t line)
{
    return survey->source->sample.items[line].text;
}

static const struct cells *split(struct dialect_survey *survey, size_t line)
{
    cells_split_copy(&survey->cells, dialect_uncomment(line_at(survey, line)),
                     survey->dialect->separator, &survey->copy);
    return &survey->cells;
}

static bool is_comment(const struct dialect_survey *survey, size_t line)
{
    return dialect_uncomment(line_at(survey, line)) != line_at(survey, line);
}

static bool is_number(const char *cell)
{
    return numeral_survey(cell, &(struct notation){0}) || text_equal(cell, "true") ||
           text_equal(cell, "false");
}

/* In thousandths of the cells that are not empty. */
static int64_t share_of_numbers(const struct cells *cells)
{
    int64_t numbers = 0;
    int64_t all = 0;
    for (size_t i = 0; i < cells->filled; i++) {
        numbers += is_number(cells->items[i]);
        all += cells->items[i][0] != '\0';
    }
    return 1000 * numbers / MAX(all, 1);
}

/* Finds the commonest width under the dialect's separator, and returns how well its lines read.
 * Lines that differ only in how many of their last cells are empty read equally well. */
static int64_t weigh_separator(struct dialect_survey *survey)
{
    struct id_map weights = {0};
    struct id_map padded_weights = {0};
    int64_t best = 0;
    int64_t padded_best = 0;
    survey->dialect->width = 0;
    for (size_t line = 0; line < survey->source->sample.count; line++) {
        if (is_comment(survey, line)) continue;
        const struct cells *cells = split(survey, line);
        const int64_t merit = 10 + share_of_numbers(cells);
        const int64_t weight = *id_map_at(&weights, cells->filled) += merit;
        if (cells->filled > 1 && survey->dialect->separator != ' ') {
            const int64_t padded_weight = *id_map_at(&padded_weights, cells->count) += merit;
            padded_best = MAX(padded_best, padded_weight);
        }
        if (weight < best || (weight == best && cells->filled < survey->dialect->width)) continue;
        best = weight;
        survey->dialect->width = cells->filled;
    }
    id_map_free(&weights);
    id_map_free(&padded_weights);
    return MAX(best, padded_best);
}

static bool names_wanted_column(const struct dialect_survey *survey, const struct cells *cells)
{
    const char *wanted = survey->hints.column;
    for (size_t i = 0; wanted && i < cells->filled; i++)
        if (text_alike(cells->items[i], wanted)) return !is_number(wanted);
    return false;
}

/* Under a header of one name, "12,5" is one number and "12 ms" one time. */
static bool has_one_named_column(struct dialect_survey *survey)
{
    survey->dialect->separator = NO_SEPARATOR;
    bool found = false;
    for (size_t line = 0; line < survey->source->sample.count; line++) {
        if (found && is_comment(survey, line)) continue;
        if (found && strcasestr(line_at(survey, line), survey->hints.column)) return false;
        found |= names_wanted_column(survey, split(survey, line));
    }
    return found;
}

static void choose_separator(struct dialect_survey *survey)
{
    struct dialect best = {.separator = NO_SEPARATOR, .width = 1};
    int64_t best_weight = 0;
    for (const char *c = has_one_named_column(survey) ? "" : "\t;,| "; *c; c++) {
        survey->dialect->separator = *c;
        const int64_t weight = weigh_separator(survey);
        if (survey->dialect->width < 2 || weight <= best_weight) continue;
        best = *survey->dialect;
        best_weight = weight;
    }
    *survey->dialect = best;
}

static void classify_columns(struct dialect_survey *survey, size_t first_line)
{
    struct dialect *dialect = survey->dialect;
    struct tally {
        uint32_t numbers, texts;
    } *tallies = NEW_ARRAY(struct tally, dialect->width);
    for (size_t line = first_line; line < survey->source->sample.count; line++) {
        const struct cells *cells = split(survey, line);
        if (is_comment(survey, line) || cells->count < dialect->width) continue;
        for (size_t i = 0; i < dialect->width; i++) {
            const bool is_numeric = is_number(cells->items[i]);
            tallies[i].numbers += is_numeric;
            tallies[i].texts += !is_numeric && !numeral_is_missing(cells->items[i]);
        }
    }
    dialect->kinds = memory_resize(dialect->kinds, dialect->width, sizeof *dialect->kinds);
    for (size_t i = 0; i < dialect->width; i++)
        dialect->kinds[i] = tallies[i].numbers >= MAX(tallies[i].texts, 1) ? COLUMN_NUMBERS
                            : tallies[i].texts > 0                         ? COLUMN_TEXT
                                                                           : COLUMN_EMPTY;
    free(tallies);
}

static bool is_rule(const char *line)
{
    return !line[strspn(line, "-=:+ \t,;|\"")];
}

/* "(ms)", "[kg]", or one unit for two columns. */
static bool looks_like_units(const struct cells *cells)
{
    for (size_t i = 0; i < cells->filled; i++) {
        const char *cell = cells->items[i];
        if (*cell && (strchr("([%", *cell) || is_rule(cell) ||
                      (i > 0 && strcmp(cell, cells->items[i - 1]) == 0)))
            return true;
    }
    return false;
}

enum line_kind { LINE_TITLE, LINE_NAMES, LINE_ROW };

static enum line_kind classify_line(struct dialect_survey *survey, size_t line)
{
    const struct dialect *dialect = survey->dialect;
    const struct cells *cells = split(survey, line);
    size_t columns = 0;
    size_t numbers = 0;
    size_t names = 0;
    for (size_t i = 0; i < dialect->width; i++) {
        if (dialect->kinds[i] != COLUMN_NUMBERS) continue;
        const char *cell = i < cells->count ? cells->items[i] : "";
        columns++;
        numbers += is_number(cell);
        names += !is_number(cell) && !numeral_is_missing(cell) && cell[strspn(cell, "-=:+")];
    }
    /* Words between spaces can be a title of any width, and a comment can hold any commas. */
    const bool may_be_wider = dialect->separator != ' ' &&
                              (!is_comment(survey, line) || cells->filled <= survey->most_cells);
    const bool fits =
        cells->filled == dialect->width || (cells->filled > dialect->width && may_be_wider);
    if (fits && names_wanted_column(survey, cells)) return LINE_NAMES;
    const bool may_be_header = numbers == 0 || dialect->header == NO_HEADER;
    if (fits && 2 * names > columns && may_be_header) return LINE_NAMES;
    if (is_comment(survey, line)) return LINE_TITLE;
    /* A faulty row is a row, and is refused as one. */
    const bool is_all_missing =
        fits && names == 0 && columns > 0 && !is_rule(line_at(survey, line));
    const bool has_gaps = survey->hints.allows_gaps && cells->count >= dialect->width && names == 0;
    return ((fits || has_gaps) && numbers > 0) || 2 * numbers > columns ||
                   share_of_numbers(cells) == 1000 || is_all_missing
               ? LINE_ROW
               : LINE_TITLE;
}

/* A comment is the header only where nothing else is, and "#name" is half a comment. */
static int header_merit(const struct dialect_survey *survey, size_t line, bool names_wanted)
{
    const char *text = line_at(survey, line);
    if (is_comment(survey, line)) return names_wanted;
    return 2 * names_wanted + (text[0] == '#' && text[1] != survey->dialect->separator ? 1 : 2);
}

/* The header is the last line of names before the first row, unless one has the wanted column. */
static void find_header(struct dialect_survey *survey)
{
    struct dialect *dialect = survey->dialect;
    const size_t count = survey->source->sample.count;
    const enum header_choice choice = survey->hints.header;
    int best = -1;
    size_t line = 0;
    for (dialect->header = NO_HEADER; line < count; line++) {
        const enum line_kind kind = classify_line(survey, line);
        if (kind == LINE_ROW) break;
        if (kind != LINE_NAMES || (choice == HEADER_NO && is_comment(survey, line))) continue;
        if (choice == HEADER_NO) break;
        const bool names_wanted = names_wanted_column(survey, &survey->cells);
        const int merit = header_merit(survey, line, names_wanted);
        if (names_wanted ? merit <= best
                         : merit < best || (best >= 0 && looks_like_units(&survey->cells)))
            continue;
        best = merit;
        dialect->header = line;
    }
    if (choice == HEADER_YES && dialect->header == NO_HEADER && line < count)
        dialect->header = line++;
    dialect->first_row = line;
    if (dialect->header == NO_HEADER) return;
    /* Below the header only units, rules and comments may be passed over. */
    for (line = dialect->header + 1; line < dialect->first_row; line++)
        if (!is_comment(survey, line) && !is_rule(line_at(survey, line)) &&
            !looks_like_units(split(survey, line)))
            break;
    dialect->first_row = line < count ? line : dialect->header + 1;
}

/* Names of another width, straight above the rows, are a header that does not match them. */
static bool check_missing_header(struct dialect_survey *survey)
{
    const struct dialect *dialect = survey->dialect;
    if (dialect->first_row == 0 || survey->hints.header == HEADER_NO) return true;
    const size_t line = dialect->first_row - 1;
    const struct cells *cells = split(survey, line);
    if (is_comment(survey, line) || dialect->separator == ' ' || share_of_numbers(cells) > 0 ||
        cells->filled < 2 || 2 * cells->filled < dialect->width)
        return true;
    survey->source->place = survey->source->sample.items[line].place;
    return source_refuse(survey->source,
                         "the header has %zu columns, but the rows have %zu%s; if this line is a "
                         "title, set [data] header = no",
                         cells->filled, dialect->width,
                         dialect->separator == ',' ? " (decimal commas need quotes)" : "");
}

static size_t most_cells(struct dialect_survey *survey)
{
    size_t most = 0;
    for (size_t line = 0; line < survey->source->sample.count; line++) {
        const size_t count = is_comment(survey, line) ? 0 : split(survey, line)->count;
        most = MAX(most, count);
    }
    return most;
}

/* With no header, a last column may be empty in most rows. It counts if most have room for it. */
static void include_sparse_columns(struct dialect_survey *survey)
{
    struct dialect *dialect = survey->dialect;
    size_t filled = survey->hints.width;
    size_t room = 0;
    struct id_map votes = {0};
    for (size_t line = dialect->first_row; line < survey->source->sample.count; line++) {
        const struct cells *cells = split(survey, line);
        if (line_at(survey, line)[0] == '#' || cells->count < dialect->width) continue;
        filled = MAX(filled, cells->filled);
        const int64_t count = ++*id_map_at(&votes, cells->count);
        if (count > id_map_get(&votes, room)) room = cells->count;
    }
    id_map_free(&votes);
    if (dialect->separator != ' ') dialect->width = MAX(dialect->width, MIN(filled, room));
}

static void survey_notation(struct dialect_survey *survey)
{
    struct notation *notation = &survey->source->notation;
    const struct dialect *dialect = survey->dialect;
    notation->has_semicolons = dialect->separator == ';';
    for (size_t line = dialect->first_row; line < survey->source->sample.count; line++) {
        const struct cells *cells = split(survey, line);
        for (size_t i = 0; i < MIN(cells->filled, dialect->width) && !is_comment(survey, line); i++)
            if (dialect->kinds[i] == COLUMN_NUMBERS) numeral_survey(cells->items[i], notation);
    }
}

bool dialect_detect(struct source *source, struct dialect_hints hints, struct dialect *dialect)
{
    struct dialect_survey survey = {.source = source, .hints = hints, .dialect = dialect};
    choose_separator(&survey);
    survey.most_cells = most_cells(&survey);
    /* Titles could outvote the rows of a short table, and they are not at its end. */
    classify_columns(&survey, source->sample.count / 2);
    find_header(&survey);
    bool is_sound = true;
    if (dialect->header != NO_HEADER)
        dialect->width = split(&survey, dialect->header)->filled;
    else if (dialect->first_row == source->sample.count)
        is_sound = source_refuse(source, "no row of numbers was found; the file is not a table, "
                                         "LIBSVM or slots");
    else
        is_sound = check_missing_header(&survey);
    if (dialect->header == NO_HEADER) include_sparse_columns(&survey);
    classify_columns(&survey, dialect->first_row);
    survey_notation(&survey);
    free(survey.cells.items);
    free(survey.copy.items);
    return is_sound;
}
