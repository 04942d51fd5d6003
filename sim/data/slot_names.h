/* slot_names.h: what each name in click data stands for, by the scenario and the first lines. */
#pragma once

#include "sim/data/source.h"
#include "sim/data/vocabulary.h"

enum name_role { NAME_UNDECIDED, NAME_LABEL, NAME_IGNORED, NAME_FEATURE, NAME_SLOT, NAME_WEIGHT };

struct slot_name {
    enum name_role role;
    uint32_t weighs; /* For weights, the name of their ids. */
    uint32_t slot;   /* For a slot: its number from 1, or 0 until it has had an id. */
    bool is_seen;
    /* In the sample. */
    size_t values, decimals, zeros, ones, lines;
    size_t last_line;
    double largest;
};

/* All zeros is empty. */
struct slot_names {
    struct vocabulary vocabulary;
    VECTOR(struct slot_name) list;
    uint32_t label;
};

/* False, with an error, if the file does not show which name is the label. */
bool slot_names_survey(struct slot_names *names, struct source *source, enum data_format format,
                       const struct data_settings *settings);
/* The name's place in the list, to which it is added if it is new. */
uint32_t slot_names_find(struct slot_names *names, const char *name);
/* Reports the names that the scenario lists and the file never had. */
void slot_names_check_seen(const struct slot_names *names, const struct source *source,
                           const struct scenario *scenario);
void slot_names_free(struct slot_names *names);

/* `wanted` is the scenario's label, or NULL. */
bool slot_names_is_label(const char *name, const char *wanted);
/* Whether the value is written as no id is: "0.5" or "1e-05". */
bool slot_names_is_quantity(const char *value);
