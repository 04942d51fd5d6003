/* words.h: a line of click data as named values, whichever way its format writes them. */
#pragma once

#include "sim/scenario/data_settings.h"
#include "sim/text/text.h"

struct word {
    const char *name; /* In MultiSlot, the number of its group, from 1. */
    const char *value;
    const char *weight; /* Or NULL. */
    size_t column;      /* From 1. */
};

/* All zeros is empty. */
struct words {
    struct word *items;
    size_t count;
    size_t capacity;
    size_t groups; /* MultiSlot: the counts in the line, and whether one is 0. */
    bool has_empty_group;
    VECTOR(char *) numbers;
};

/* Overwrites `words`, which then point into `line`. A label that stands alone at the start is named
 * "label". Returns what is wrong with the line, in a new string, or NULL. */
char *words_cut(struct words *words, char *line, enum data_format format);
void words_free(struct words *words);
