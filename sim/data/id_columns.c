#include "sim/data/id_columns.h"

#include "sim/text/encoding.h"

#include <string.h>
#include <xxhash.h>

enum { HASH_DIGITS_LEAST = 6, COUNT_DIGITS_MOST = 15, LARGE_DIGITS = 4 };

static const char DIGITS[] = "0123456789";

/* pandas writes 17.0 for 17 in a column with a gap. */
static size_t length_without_zero_fraction(const char *cell)
{
    const size_t whole = (*cell == '-') + strspn(cell + (*cell == '-'), DIGITS);
    const bool has_one = strcmp(cell + whole, ".0") == 0 || strcmp(cell + whole, ",0") == 0;
    return whole > 0 && has_one ? whole : strlen(cell);
}

struct column_tally {
    size_t cells, gaps, zeros_and_ones;
    size_t hashes;   /* Hex digits, as many as in the first cell. */
    size_t lettered; /* Those of them that no count is written like. */
    size_t large, too_long;
    size_t length;
    uint64_t values[2];
    bool has_third_value;
};

static void tally_cell(struct column_tally *tally, const char *cell)
{
    if (numeral_is_missing(cell)) {
        tally->gaps++;
        return;
    }
    const size_t length = length_without_zero_fraction(cell);
    const uint64_t value = id_columns_hash(cell, 0);
    if (tally->cells++ == 0) {
        tally->length = length;
        tally->values[0] = tally->values[1] = value;
    }
    if (tally->values[1] == tally->values[0]) tally->values[1] = value;
    tally->has_third_value |= value != tally->values[0] && value != tally->values[1];
    double number = -1;
    numeral_read(cell, &(struct notation){0}, &number);
    tally->zeros_and_ones += number == 0 || number == 1;

    const bool is_whole = strspn(cell, DIGITS) == length;
    const bool is_hash = length == tally->length && length >= HASH_DIGITS_LEAST &&
                         strspn(cell, "0123456789abcdefABCDEF") == length;
    tally->hashes += is_hash;
    tally->lettered += is_hash && !is_whole;
    tally->large += is_whole && length >= LARGE_DIGITS;
    tally->too_long += is_whole && length > COUNT_DIGITS_MOST;
}

struct column_profile *id_columns_survey(const struct table *table)
{
    const struct source *source = table->source;
    const size_t width = table->dialect.width;
    struct column_tally *tallies = NEW_ARRAY(struct column_tally, width);
    struct cells cells = {0};
    struct text copy = {0};
    for (size_t line = source->sample_taken; line < source->sample.count; line++) {
        const char *text = source->sample.items[line].text;
        cells_split_copy(&cells, text, table->dialect.separator, &copy);
        if (dialect_uncomment(text) != text || cells.count < width ||
            table_is_header(table, &cells))
            continue;
        for (size_t i = 0; i < width; i++) tally_cell(&tallies[i], cells.items[i]);
    }
    struct column_profile *profiles = NEW_ARRAY(struct column_profile, width);
    for (size_t i = 0; i < width; i++) {
        const struct column_tally *tally = &tallies[i];
        const bool holds_hashes = tally->hashes == tally->cells && tally->lettered > 0;
        profiles[i] = (struct column_profile){
            .holds_ids = table->dialect.kinds[i] == COLUMN_TEXT || holds_hashes ||
                         2 * tally->too_long > tally->cells,
            .may_hold_ids = tally->cells > 0 && tally->large == tally->cells,
            .has_two_values = !tally->has_third_value && tally->gaps == 0 && !holds_hashes,
            .is_zero_or_one = 10 * tally->zeros_and_ones > 9 * tally->cells};
        /* Counts stand together, and so do ids. */
        if (tally->cells == 0 && i > 0) profiles[i].holds_ids = profiles[i - 1].holds_ids;
    }
    free(cells.items);
    free(copy.items);
    free(tallies);
    return profiles;
}

size_t id_columns_find_label(const struct table *table, const struct column_profile *profiles,
                             size_t last)
{
    static const char *const names[] = {"click", "label", "clicked", "is_click", "clk", "target"};
    bool has_ids = false;
    for (size_t i = 0; i < last; i++) has_ids |= profiles[i].holds_ids;
    if (profiles[last].has_two_values && !has_ids) return last;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (table_named(table, names[i]) != NO_COLUMN) return table_named(table, names[i]);
    return profiles[0].is_zero_or_one && !profiles[last].has_two_values ? 0 : last;
}

uint64_t id_columns_hash(const char *cell, uint32_t slot)
{
    char *folded = encoding_fold(cell);
    const uint64_t id = XXH3_64bits_withSeed(folded, length_without_zero_fraction(folded), slot);
    free(folded);
    return id;
}
