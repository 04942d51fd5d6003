/* readers.h: what the readers of the three formats share. Each fills a `struct raw_rows` from one
 * file; corpus.c then makes data sets of the training and the test file together. */
#pragma once

#include "sim/data/source.h"
#include "sim/data/vocabulary.h"

enum { FEATURES_MAX = 100 * 1000 * 1000, SLOTS_MAX = 10000, CLASSES_MAX = 100000 };

/* What the training file settles, and the test file must agree with. */
struct schema {
    const struct scenario *scenario;
    bool is_settled;
    enum data_format format;
    uint32_t features;
    bool counts_from_zero; /* LIBSVM: some index is 0, and `features` is the largest. */

    char *label;         /* Its name, or NULL. */
    size_t label_column; /* Tables: from 1. */
    bool has_text_labels;
    struct vocabulary label_words;

    VECTOR(char *) feature_names; /* Tables with a header. */
    VECTOR(char *) ignored;       /* Names, or numbers from 1. */
    struct vocabulary slots;
};

struct raw_rows {
    struct source source;
    VECTOR(double) labels; /* One per row: its number, or its word's. */
    VECTOR(float) values;  /* Rows x features; in LIBSVM, one per key. */
    /* LIBSVM and slots: row r has the keys up to row_ends[r], which are indices or slots. */
    VECTOR(size_t) row_ends;
    VECTOR(uint32_t) keys;
    VECTOR(uint64_t) ids; /* Slots: one per key. */
};

/* These report errors through the raw_rows's source. */
void csv_read(struct schema *schema, struct raw_rows *raw_rows);
void libsvm_read(struct schema *schema, struct raw_rows *raw_rows);
void slots_read(struct schema *schema, struct raw_rows *raw_rows);

/* pairs.c: what LIBSVM and slots, both made of key:value pairs, have in common. */

/* The format of most of the sample's lines. */
enum data_format pairs_detect_format(const struct source *source);
/* Passes over any titles, and learns the file's notation. */
void pairs_begin(struct source *source);
/* The next line that is no comment, less the comment at its end. */
char *pairs_next_line(struct source *source);
/* Cuts the next word off `*rest`, or returns NULL. `*value` is what follows its colon, or NULL. */
char *pairs_next(char **rest, char **value);
/* Ends a row of keys. */
bool pairs_end_row(struct raw_rows *raw_rows);

/* Each returns what is wrong with the text, in a new string, or NULL. */
char *raw_rows_read_value(struct raw_rows *raw_rows, const char *text, float *value);
char *raw_rows_add_label(struct schema *schema, struct raw_rows *raw_rows, const char *text);

/* labels.c. Sets the data sets' labels and classes for the scenario's model, and adds the classes
 * to `facts` and `words`. `raw_rowss` and `sets` are the training and the test file's. */
bool labels_assign(const struct schema *schema, const struct raw_rows raw_rowss[2],
                   struct dataset *const sets[2], struct data_facts *facts, struct text *words);
