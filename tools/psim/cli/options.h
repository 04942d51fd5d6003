/* options.h: the one parser of command lines. */
#pragma once

#include "sim/text/problems.h"

struct flag {
    const char *name;  /* With its dashes. */
    const char *value; /* What it takes, such as "FILE"; NULL for a switch. */
    const char *meaning;
    bool may_be_shortened; /* To a beginning that no other has. */
};

struct option_use {
    const char *name; /* The flag's own. */
    const char *value;
};

struct option_uses {
    struct option_use *items;
    size_t count;
    size_t capacity;
};

struct word_list {
    const char **items;
    size_t count;
    size_t capacity;
};

enum { FLAG_TABLES_MAX = 3 };

struct option_syntax {
    const char *command;
    const struct flag *tables[FLAG_TABLES_MAX]; /* Each is NULL, or ends with an entry of zeros. */
    /* Optional. May report an unknown flag in better words, and then returns true. */
    bool (*refuse)(const char *name, struct problems *problems);
};

/* Reads `words`, which end with NULL, as "--flag value" or "--flag=value". Returns those after
 * "--". If `operands` is NULL, the first operand ends the options too, and so does an error. */
char **options_parse(const struct option_syntax *syntax, char **words, struct option_uses *uses,
                     struct word_list *operands, struct problems *problems);
