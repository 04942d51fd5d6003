/* One cell of any format. */
#include "sim/data/readers.h"

#include <float.h>
#include <math.h>

static char *read_number(struct raw_rows *raw_rows, const char *text, double *number)
{
    const enum numeral_status status = numeral_read(text, &raw_rows->source.notation, number);
    if (status == NUMERAL_READ && fabs(*number) <= (double)FLT_MAX) return NULL;
    *number = text_equal(text, "true");
    return *number > 0 || text_equal(text, "false") ? NULL : numeral_complaint(text, status);
}

char *raw_rows_read_value(struct raw_rows *raw_rows, const char *text, float *value)
{
    double number = 0;
    char *wrong = read_number(raw_rows, text, &number);
    *value = (float)number;
    return wrong;
}

char *raw_rows_add_label(struct schema *schema, struct raw_rows *raw_rows, const char *text)
{
    double label = 0;
    if (!schema->has_text_labels) {
        char *wrong = read_number(raw_rows, text, &label);
        if (wrong) return wrong;
    } else if (numeral_is_missing(text)) {
        return numeral_complaint(text, NUMERAL_NONE);
    } else {
        label = schema->is_settled ? vocabulary_find(&schema->label_words, text)
                                   : vocabulary_add(&schema->label_words, text);
        if (label == NO_WORD)
            return text_format("the label '%.40s' is not in the training file", text);
        if (label >= CLASSES_MAX) return text_copy("labels are limited to 100,000 classes");
    }
    if (SOURCE_RESERVE(&raw_rows->source, raw_rows->labels, 1))
        VECTOR_PUSH(raw_rows->labels, label);
    return NULL;
}

bool raw_rows_add_id(struct raw_rows *raw_rows, uint32_t slot, uint64_t id)
{
    if (!SOURCE_RESERVE(&raw_rows->source, raw_rows->keys, 1) ||
        !SOURCE_RESERVE(&raw_rows->source, raw_rows->ids, 1))
        return false;
    VECTOR_PUSH(raw_rows->keys, slot);
    VECTOR_PUSH(raw_rows->ids, id);
    return true;
}

char *raw_rows_weigh_id(struct raw_rows *raw_rows, size_t at, const char *text)
{
    if (!SOURCE_RESERVE(&raw_rows->source, raw_rows->weights,
                        raw_rows->ids.count - raw_rows->weights.count))
        return NULL;
    while (raw_rows->weights.count < raw_rows->ids.count) VECTOR_PUSH(raw_rows->weights, 1);
    return raw_rows_read_value(raw_rows, text, &raw_rows->weights.items[at]);
}

bool raw_rows_end_row(struct raw_rows *raw_rows)
{
    if (raw_rows->row_ends.count == ROWS_MAX)
        return source_refuse(&raw_rows->source, "a file is limited to 1,000,000,000 rows");
    if (!SOURCE_RESERVE(&raw_rows->source, raw_rows->row_ends, 1)) return false;
    VECTOR_PUSH(raw_rows->row_ends, raw_rows->keys.count);
    return true;
}
