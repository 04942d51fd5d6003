#include "src/base/random.h"

#include "src/base/exact_math.h"
#include "src/base/fatal.h"

#include <Random123/philox.h>
#include <math.h>

static philox2x64_ctr_t next_block(struct random *random)
{
    const philox2x64_ctr_t counter = {{random->counter++, random->stream}};
    const philox2x64_key_t key = {{random->seed}};
    return philox2x64(counter, key);
}

static double to_unit(uint64_t bits)
{
    return ((double)(bits >> 12) + 0.5) * 0x1p-52;
}

uint64_t random_bits(struct random *random)
{
    return next_block(random).v[0];
}

uint64_t random_below(struct random *random, uint64_t bound)
{
    ASSERT(bound > 0);
    return random_bits(random) % bound;
}

double random_unit(struct random *random)
{
    return to_unit(random_bits(random));
}

double random_normal(struct random *random)
{
    const philox2x64_ctr_t block = next_block(random);
    return sqrt(-2 * exact_log(to_unit(block.v[0]))) * exact_cospi(2 * to_unit(block.v[1]));
}

/* A Feistel network over the next even power of two, repeated until it lands in range. */
uint32_t random_permute(uint64_t key, uint32_t index, uint32_t count)
{
    ASSERT(index < count);
    unsigned half_bits = 1;
    while (UINT64_C(1) << 2 * half_bits < count) half_bits++;
    const uint32_t mask = (UINT32_C(1) << half_bits) - 1;
    do {
        uint32_t left = index >> half_bits;
        uint32_t right = index & mask;
        for (uint64_t round = 0; round < 4; round++) {
            struct random mixer = {key, round, right};
            const uint32_t mixed = left ^ ((uint32_t)random_bits(&mixer) & mask);
            left = right;
            right = mixed;
        }
        index = left << half_bits | right;
    } while (index >= count);
    return index;
}
