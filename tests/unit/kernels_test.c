#include "src/base/memory.h"
#include "src/base/random.h"
#include "src/model/kernels/set.h"
#include "tests/unit/harness.h"

#include <math.h>
#include <string.h>

static float *noise(struct random *random, size_t count)
{
    float *values = NEW_UNSET(float, count);
    for (size_t i = 0; i < count; i++)
        values[i] = ldexpf((float)(2 * random_unit(random) - 1), (int)random_below(random, 8));
    return values;
}

static bool same_bits(const void *a, const void *b, size_t floats)
{
    return memcmp(a, b, floats * sizeof(float)) == 0;
}

static struct matrix view(const float *values, size_t rows, size_t columns, bool is_transposed)
{
    return is_transposed ? (struct matrix){values, 1, rows} : (struct matrix){values, columns, 1};
}

/* Against libm's fmaf, for every set that this CPU runs and for the one that is chosen. */
static bool multiplies_exactly(size_t rows, size_t inner, size_t columns, unsigned transposed)
{
    struct random random = {.seed = rows * inner + columns};
    const size_t count = rows * columns;
    float *left = noise(&random, rows * inner);
    float *right = noise(&random, inner * columns);
    float *start = noise(&random, count);
    const struct matrix a = view(left, rows, inner, transposed & 1);
    const struct matrix b = view(right, inner, columns, transposed & 2);
    float *expected = memory_copy(start, count, sizeof *start);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < inner; k++)
            expected[i] = fmaf(left[i / columns * a.row_step + k * a.column_step],
                               right[k * b.row_step + i % columns * b.column_step], expected[i]);
    bool is_exact = true;
    for (enum kernel_level level = KERNELS_PORTABLE; level <= KERNELS_AVX512; level++) {
        float *out = memory_copy(start, count, sizeof *start);
        kernel_set_up_to(level)->multiply_add(out, a, b, rows, inner, columns);
        is_exact &= same_bits(out, expected, count);
        free(out);
    }
    kernel_multiply_add(start, a, b, rows, inner, columns);
    is_exact &= same_bits(start, expected, count);
    free(expected);
    free(start);
    free(right);
    free(left);
    return is_exact;
}

TEST(products_have_the_same_bits_at_every_edge_of_a_tile)
{
    static const size_t heights[] = {1, 2, 5, 6, 15};
    static const size_t depths[] = {1, 13, 259};
    static const size_t widths[] = {1, 7, 8, 16, 17, 64, 91};
    for (size_t h = 0; h < COUNT_OF(heights); h++)
        for (size_t d = 0; d < COUNT_OF(depths); d++)
            for (size_t w = 0; w < COUNT_OF(widths); w++)
                for (unsigned transposed = 0; transposed < 4; transposed++)
                    CU_ASSERT(multiplies_exactly(heights[h], depths[d], widths[w], transposed));
}

static bool rounds_once(float a, float b, float c)
{
    const float expected = fmaf(a, b, c);
    portable_kernels.multiply_add(&c, (struct matrix){&a, 1, 1}, (struct matrix){&b, 1, 1}, 1, 1,
                                  1);
    return isnan(expected) ? isnan(c) : same_bits(&c, &expected, 1);
}

TEST(the_portable_product_rounds_once)
{
    /* The sum falls just short of a tie between two floats, and a double rounds it to the tie. */
    const float a = 1 + 0x1p-23F;
    const float b = 0x1p-24F * (1 - 0x1p-23F);
    CU_ASSERT((float)((double)a * (double)b + (double)a) != fmaf(a, b, a));
    const float edges[] = {0, 1, a, b, 1 + 0x1p-22F, 0x1p-149F, 0x1p-75F, 3e38F, INFINITY, NAN};
    const size_t count = COUNT_OF(edges);
    for (size_t i = 0; i < count * count * count * 4; i++)
        REQUIRE(rounds_once(edges[i / 4 % count] * (i & 1 ? -1.0F : 1.0F),
                            edges[i / 4 / count % count],
                            edges[i / 4 / count / count] * (i & 2 ? -1.0F : 1.0F)));
}

TEST(loops_have_the_same_bits_and_miss_no_element)
{
    struct random random = {.seed = 1};
    for (enum kernel_level level = KERNELS_PORTABLE; level <= KERNELS_AVX512; level++)
        for (size_t count = 1; count < 70; count++) {
            const struct kernel_set *set = kernel_set_up_to(level);
            float *from = noise(&random, count);
            float *to = noise(&random, count);
            float *expected = memory_copy(to, count, sizeof *to);
            for (size_t i = 0; i < count; i++) expected[i] += 0.3F * from[i];
            set->add_scaled(to, from, 0.3F, count);
            CU_ASSERT(same_bits(to, expected, count) && set->all_finite(to, count));
            to[random_below(&random, count)] = count % 2 ? NAN : -INFINITY;
            CU_ASSERT_FALSE(set->all_finite(to, count));
            free(expected);
            free(to);
            free(from);
        }
}

TEST(checking_makes_all_nans_alike)
{
    float values[] = {1, -NAN, INFINITY};
    CU_ASSERT_FALSE(kernel_check_finite(values, COUNT_OF(values)));
    CU_ASSERT(same_bits(values, ((const float[]){1, NAN, INFINITY}), COUNT_OF(values)));
}
