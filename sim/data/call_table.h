/* call_table.h: the table of calls that `[collective] calls` names. */
#pragma once

#include "sim/text/problems.h"
#include "src/collective/listed_rank.h"

enum call_column {
    CALL_STEP,
    CALL_RANKS,
    CALL_COMPUTE,
    CALL_OPERATION,
    CALL_GROUP,
    CALL_PEER,
    CALL_ELEMENTS,
    CALL_DTYPE,
    CALL_BYTES,
    CALL_DETAIL,
    CALL_SOURCE,
    CALL_COLUMNS
};

extern const char *const CALL_COLUMN_NAMES[CALL_COLUMNS];

struct call_table {
    struct call_list list;
    uint64_t hash;
    VECTOR(char *) strings;
};

/* NULL after an error. */
struct call_table *call_table_read(const char *path, uint32_t ranks, struct problems *problems);
void call_table_destroy(struct call_table *table);
