/* readers.h: what the readers of all formats share. Each fills a `struct raw_rows` from one
 * file; corpus.c then makes data sets of the training and the test file together. */
#pragma once

#include "sim/data/slot_names.h"

enum { FEATURES_MAX = 100 * 1000 * 1000, SLOTS_MAX = 10000, CLASSES_MAX = 100000 };

/* A column of a table that goes into the model. */
struct input_column {
    char *name;    /* "" without a header. */
    size_t number; /* From 1. */
    bool is_slot;
    uint32_t index; /* Among the features, or among the slots. */
};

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

    VECTOR(char *) ignored; /* Names, or numbers from 1. */
    struct vocabulary slots;

    /* Tables. */
    VECTOR(struct input_column) inputs;
    size_t width;
    bool has_header;

    /* Named values. */
    struct slot_names names;
    VECTOR(uint32_t) feature_order; /* The name of each feature. */
    size_t groups;
};

struct raw_rows {
    struct source source;
    VECTOR(double) labels; /* One per row: its number, or its word's. */
    VECTOR(float) values;  /* Rows x features; in LIBSVM, one per key. */
    /* Row r has the keys up to row_ends[r], which are indices or slots. */
    VECTOR(size_t) row_ends;
    VECTOR(uint32_t) keys;
    VECTOR(uint64_t) ids;  /* Slots: one per key. */
    VECTOR(float) weights; /* Of the first ids; the others weigh 1. */
    uint64_t empty_values; /* Gaps in a table of click data. */
    uint64_t empty_ids;
};

/* These report errors through the raw_rows's source. */
void csv_read(struct schema *schema, struct raw_rows *raw_rows);
void libsvm_read(struct schema *schema, struct raw_rows *raw_rows);
void slots_read(struct schema *schema, struct raw_rows *raw_rows);

/* format_detection.c */
enum data_format format_detect(const struct source *source, const struct schema *schema);

/* pairs.c: what LIBSVM and slots, both made of key:value pairs, have in common. */

/* FORMAT_CSV for a line that is not made of pairs. `notation` learns from its values. */
enum data_format pairs_format_of_line(const char *line, struct notation *notation);
bool pairs_is_comment(const char *line);
bool pairs_is_one_word(const char *line);
/* Passes over any titles, and learns the file's notation. */
void pairs_begin(struct source *source);
/* The next line that is no comment, less the comment at its end. */
char *pairs_next_line(struct source *source);
/* Cuts the next word off `*rest`, or returns NULL. `*value` is what follows its colon, or NULL. */
char *pairs_next(char **rest, char **value);

/* raw_rows.c. These two are false after an error. */
bool raw_rows_add_id(struct raw_rows *raw_rows, uint32_t slot, uint64_t id);
bool raw_rows_end_row(struct raw_rows *raw_rows);
/* Each returns what is wrong with the text, in a new string, or NULL. */
char *raw_rows_read_value(struct raw_rows *raw_rows, const char *text, float *value);
char *raw_rows_weigh_id(struct raw_rows *raw_rows, size_t at, const char *text);
char *raw_rows_add_label(struct schema *schema, struct raw_rows *raw_rows, const char *text);

/* row_storage.c. Moves the features and ids into `set`. False after an error. */
bool row_storage_fill(const struct schema *schema, struct raw_rows *raw_rows, struct dataset *set);

/* labels.c. Sets the data sets' labels and classes for the scenario's model, and adds the classes
 * to `facts` and `words`. `raw_rowss` and `sets` are the training and the test file's. */
bool labels_assign(const struct schema *schema, const struct raw_rows raw_rowss[2],
                   struct dataset *const sets[2], struct data_facts *facts, struct text *words);
