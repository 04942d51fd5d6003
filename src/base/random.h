/* random.h: counter-based random numbers. A draw is a function of (seed, stream, counter), so
 * adding or removing one user of randomness moves no other. */
#pragma once

#include <stdint.h>

enum random_purpose {
    RANDOM_DURATION,
    RANDOM_LATENCY,
    RANDOM_FAULT,
    RANDOM_INITIAL_VALUE,
    RANDOM_SHUFFLE,
    RANDOM_DATA,
    RANDOM_EXPLORE,
    RANDOM_SPARSE,
    RANDOM_BURST,
};

struct random {
    uint64_t seed;
    uint64_t stream;
    uint64_t counter;
};

/* `owner` (28 bits) is whose draws these are; `topic` tells one owner's streams apart. */
static inline struct random random_stream(uint64_t seed, enum random_purpose purpose,
                                          uint32_t owner, uint32_t topic)
{
    return (struct random){seed, (uint64_t)purpose << 60 | (uint64_t)owner << 32 | topic, 0};
}

/* Each of these advances the counter by one. */
uint64_t random_bits(struct random *random);
uint64_t random_below(struct random *random, uint64_t bound);
double random_unit(struct random *random); /* In (0, 1). */
double random_normal(struct random *random);

/* Where `index` goes in the permutation of [0, count) that `key` selects. */
uint32_t random_permute(uint64_t key, uint32_t index, uint32_t count);
