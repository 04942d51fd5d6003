/* vocabulary.h: words numbered from 0 as they first appear, whatever their letter case. */
#pragma once

#include "sim/text/text.h"
#include "src/base/id_map.h"

#define NO_WORD UINT32_MAX

/* All zeros is empty. */
struct vocabulary {
    VECTOR(char *) words; /* As first spelt. */
    struct id_map numbers;
};

uint32_t vocabulary_add(struct vocabulary *vocabulary, const char *word);
/* NO_WORD if it is not there. */
uint32_t vocabulary_find(const struct vocabulary *vocabulary, const char *word);

/* Each word's place in sorted order, in a new array. In `natural` order, node2 precedes node10. */
uint32_t *vocabulary_ranks(const struct vocabulary *vocabulary, bool natural);

void vocabulary_free(struct vocabulary *vocabulary);
