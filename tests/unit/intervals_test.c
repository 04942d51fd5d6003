#include "sim/result/intervals.h"
#include "src/base/memory.h"
#include "src/base/random.h"
#include "tests/unit/harness.h"

#include <math.h>

/* The expected values are SciPy's. */

TEST(students_t_has_its_tabulated_values)
{
    static const double table[][2] = {{1, 12.70620474},  {2, 4.30265273},     {3, 3.18244631},
                                      {4, 2.77644511},   {9, 2.26215716},     {30, 2.04227246},
                                      {999, 1.96234146}, {100000, 1.95998771}};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        CU_ASSERT_DOUBLE_EQUAL(student_critical((uint64_t)table[i][0]), table[i][1], 1e-7);
}

TEST(a_share_has_wilsons_interval)
{
    static const double table[][4] = {{0, 10, 0, 0.2775328},
                                      {7, 10, 0.396778147, 0.892208733},
                                      {10, 10, 0.7224672, 1},
                                      {1, 1, 0.206549314, 1},
                                      {3, 1000, 0.00102078388, 0.00878301405}};
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        const struct interval share = share_of((uint64_t)table[i][0], (uint64_t)table[i][1]);
        CU_ASSERT_DOUBLE_EQUAL(share.low, table[i][2], 1e-8);
        CU_ASSERT_DOUBLE_EQUAL(share.high, table[i][3], 1e-8);
    }
}

TEST(few_enough_events_show_a_rate)
{
    CU_ASSERT_EQUAL(trials_to_show(1e-4), 29956);
    CU_ASSERT(rate_shown_by(29956) <= 1e-4 && rate_shown_by(29955) > 1e-4);
    static const double table[][3] = {{0.0001, 29956, 0}, {0.0001, 1000000, 83}, {0.01, 1000, 4},
                                      {0.01, 50000, 463}, {0.5, 100000, 49739},  {0.99, 1, 0}};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        CU_ASSERT_EQUAL(most_events_showing(table[i][0], (uint64_t)table[i][1]),
                        (uint64_t)table[i][2]);
}

TEST(a_mean_needs_one_value_and_an_interval_two)
{
    struct sample sample = {0};
    CU_ASSERT(isnan(sample_ratio(&sample).estimate));
    sample_add(&sample, 1e9 + 1, 1);
    CU_ASSERT(sample_ratio(&sample).estimate == 1e9 + 1 && isnan(sample_ratio(&sample).high));
    sample_add(&sample, 1e9 + 3, 1);
    CU_ASSERT_DOUBLE_EQUAL(sample_ratio(&sample).high, 1e9 + 2 + 12.7062047, 1e-6);
}

TEST(a_ratios_interval_holds_the_truth_19_times_in_20)
{
    struct random random = {.seed = 1};
    int held = 0;
    for (int trial = 0; trial < 2000; trial++) {
        struct sample sample = {0};
        for (int i = 0; i < 20; i++) {
            const double base = 10 + 10 * random_unit(&random);
            sample_add(&sample, 3 * base + random_normal(&random), base);
        }
        const struct interval ratio = sample_ratio(&sample);
        held += ratio.low < 3 && 3 < ratio.high;
    }
    CU_ASSERT_DOUBLE_EQUAL(held, 1900, 40);
}
