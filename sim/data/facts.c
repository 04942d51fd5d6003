#include "sim/data/facts.h"

static bool is_from_file(const void *facts)
{
    return ((const struct data_facts *)facts)->is_from_file;
}

/* clang-format off */
#define SKIPPED_FIELDS \
    FIELD(COUNT, skipped, skipped.count, "Lines that hold no row.", OPTIONAL), \
    FIELD(LIST, skipped_lines, skipped.first, "The first of them.", OPTIONAL, \
          WITH_VALUES(int64_t, COUNT))

#define FIELD_OWNER struct test_facts
static const struct field TEST_FIELDS[] = {
    PLAIN_FIELD(COUNT, rows, "Its rows."),
    SKIPPED_FIELDS,
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct data_facts
const struct field DATA_FIELDS[] = {
    PLAIN_FIELD(TEXT, format, "The files' format, or `synthetic`."),
    PLAIN_FIELD(TEXT, label, "The name of what is predicted.", .applies = is_from_file),
    PLAIN_FIELD(COUNT, label_column, "Its column, from 1.", OPTIONAL),
    PLAIN_FIELD(LIST, class_names, "In the order of their numbers.", OPTIONAL,
                WITH_VALUES(char *, TEXT)),
    PLAIN_FIELD(LIST, ignored, "Columns that were left out.", OPTIONAL, WITH_VALUES(char *, TEXT)),
    PLAIN_FIELD(LIST, slot_columns, "A table's columns that were read as ids.", OPTIONAL,
                WITH_VALUES(char *, TEXT)),
    PLAIN_FIELD(COUNT, empty_values, "Empty cells of click data that were read as 0.", OPTIONAL),
    PLAIN_FIELD(COUNT, empty_ids, "Those that were read as no id.", OPTIONAL),
    PLAIN_FIELD(COUNT, files, "The parts of a folder or a pattern.", OPTIONAL),
    SKIPPED_FIELDS,
    PLAIN_FIELD(OBJECT, test, "The test file: `rows`, `skipped` and `skipped_lines`.", OPTIONAL,
                WITH_MEMBERS(struct test_facts, TEST_FIELDS)),
    PLAIN_FIELD(COUNT, rows, "Training rows."),
    PLAIN_FIELD(COUNT, features, "Dense features in a row."),
    PLAIN_FIELD(COUNT, slots, "Slots of sparse ids that the model uses; in MultiSlot, all."),
    PLAIN_FIELD(COUNT, classes, "0 if the labels are quantities."),
    PLAIN_FIELD(FLAG, standardized, "Whether the features were scaled."),
    PLAIN_FIELD(TEXT, description, "All this in words."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct trace_facts
const struct field TRACE_FIELDS[] = {
    PLAIN_FIELD(TEXT, column, "Where the times were found."),
    PLAIN_FIELD(COUNT, rows, "How many there are."),
    PLAIN_FIELD(COUNT, workers, "Whose they are."),
    SKIPPED_FIELDS,
    PLAIN_FIELD(TEXT, description, "All this in words."),
    {0},
};
#undef FIELD_OWNER
/* clang-format on */
