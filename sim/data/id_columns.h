/* id_columns.h: which columns of a table of click data hold ids, and which the label. */
#pragma once

#include "sim/data/table.h"

/* What the first rows show of one column. */
struct column_profile {
    bool holds_ids;      /* Text, hashes in hex, or numbers too long to be counts. */
    bool may_hold_ids;   /* Whole numbers, none of them small. */
    bool has_two_values; /* At most, with no gap, and they are no hashes. */
    bool is_zero_or_one; /* But for a few slips, which reading it reports. */
};

/* One per column, in a new array. Call it before the first row is read. */
struct column_profile *id_columns_survey(const struct table *table);

/* The label of a table that the scenario gives none for. `last` is the last column in use. */
size_t id_columns_find_label(const struct table *table, const struct column_profile *profiles,
                             size_t last);

/* The same text in two columns is two ids. */
uint64_t id_columns_hash(const char *cell, uint32_t slot);
