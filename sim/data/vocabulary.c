#include "sim/data/vocabulary.h"

#include "sim/text/encoding.h"

#include <string.h>
#include <xxhash.h>

static uint64_t hash_of(const char *word)
{
    char *folded = encoding_fold(word);
    const uint64_t hash = XXH3_64bits(folded, strlen(folded));
    free(folded);
    return hash;
}

uint32_t vocabulary_add(struct vocabulary *vocabulary, const char *word)
{
    int64_t *from_one = id_map_at(&vocabulary->numbers, hash_of(word));
    if (*from_one == 0) {
        VECTOR_PUSH(vocabulary->words, text_copy(word));
        *from_one = (int64_t)vocabulary->words.count;
    }
    return (uint32_t)(*from_one - 1);
}

uint32_t vocabulary_find(const struct vocabulary *vocabulary, const char *word)
{
    return (uint32_t)(id_map_get(&vocabulary->numbers, hash_of(word)) - 1);
}

struct sorted_word {
    char *lower;
    uint32_t number;
};

static int compare_plainly(const void *a, const void *b)
{
    return strcmp(((const struct sorted_word *)a)->lower, ((const struct sorted_word *)b)->lower);
}

static int compare_naturally(const void *a, const void *b)
{
    return strverscmp(((const struct sorted_word *)a)->lower,
                      ((const struct sorted_word *)b)->lower);
}

uint32_t *vocabulary_ranks(const struct vocabulary *vocabulary, bool natural)
{
    const uint32_t count = (uint32_t)vocabulary->words.count;
    struct sorted_word *sorted = NEW_ARRAY(struct sorted_word, count);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = (struct sorted_word){encoding_fold(vocabulary->words.items[i]), i};
    qsort(sorted, count, sizeof *sorted, natural ? compare_naturally : compare_plainly);
    uint32_t *ranks = NEW_ARRAY(uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        ranks[sorted[i].number] = i;
        free(sorted[i].lower);
    }
    free(sorted);
    return ranks;
}

void vocabulary_free(struct vocabulary *vocabulary)
{
    for (size_t i = 0; i < vocabulary->words.count; i++) free(vocabulary->words.items[i]);
    free(vocabulary->words.items);
    id_map_free(&vocabulary->numbers);
    *vocabulary = (struct vocabulary){0};
}
