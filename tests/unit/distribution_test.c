#include "sim/scenario/distribution.h"
#include "src/base/duration.h"
#include "tests/unit/harness.h"

#include <math.h>

enum { DRAWS = 100000 };

/* In seconds. */
struct law {
    const char *text;
    double least;
    double mean;
    double variance;
    double one_in_a_hundred; /* What that share of the draws exceeds. */
};

/* Each figure is within four standard errors. */
static void check_law(const struct law *law)
{
    struct distribution distribution = {0};
    struct text why = {0};
    CU_ASSERT(distribution_parse(law->text, &distribution, &why));
    CU_ASSERT_DOUBLE_EQUAL(time_seconds(distribution_least(&distribution)), law->least, 1e-9);
    struct random random = random_stream(1, RANDOM_DURATION, 0, 0);
    double sum = 0, squares = 0, fourths = 0, with_previous = 0, previous = 0;
    double beyond = 0, least = INFINITY;
    for (int i = 0; i < DRAWS; i++) {
        const double seconds = time_seconds(distribution_draw(&distribution, &random, 0));
        const double off = seconds - law->mean;
        sum += off;
        squares += off * off;
        fourths += off * off * off * off;
        with_previous += off * previous;
        previous = off;
        beyond += seconds > law->one_in_a_hundred;
        least = fmin(least, seconds);
    }
    const double variance = law->variance;
    CU_ASSERT_DOUBLE_EQUAL(sum / DRAWS, 0, 4 * sqrt(variance / DRAWS));
    CU_ASSERT_DOUBLE_EQUAL(squares / DRAWS, variance,
                           4 * sqrt((fourths / DRAWS - variance * variance) / DRAWS));
    CU_ASSERT_DOUBLE_EQUAL(with_previous / DRAWS, 0, 4 * variance / sqrt(DRAWS));
    CU_ASSERT_DOUBLE_EQUAL(beyond, DRAWS / 100.0, 4 * sqrt(DRAWS / 100.0));
    CU_ASSERT(least >= law->least);
    CU_ASSERT_EQUAL(random.counter, DRAWS);
    distribution_free(&distribution);
    free(why.items);
}

TEST(draws_have_the_moments_and_tails_of_their_laws)
{
    const double normal_tail = 2.326348;
    const struct law laws[] = {
        {"uniform(1s, 4s)", 1, 2.5, 0.75, 3.97},
        {"normal(20s, 2s)", 0, 20, 4, 20 + 2 * normal_tail},
        /* What would be negative is 0. */
        {"normal(0, 1s)", 0, 1 / sqrt(2 * M_PI), 0.5 - 1 / (2 * M_PI), normal_tail},
        {"exponential(2s)", 0, 2, 4, 2 * log(100)},
        {"3s + exponential(2s)", 3, 5, 4, 3 + 2 * log(100)},
        {"lognormal(2s, 0.5)", 0, 2 * exp(0.125), 4 * exp(0.25) * (exp(0.25) - 1),
         2 * exp(0.5 * normal_tail)},
        {"pareto(2s, 10)", 2, 20.0 / 9, 40.0 / (81 * 8), 2 * pow(100, 0.1)},
    };
    for (size_t i = 0; i < COUNT_OF(laws); i++) check_law(&laws[i]);
}

TEST(a_node_replays_its_own_workers_rows_in_order_and_wraps)
{
    const struct trace trace = {
        .workers = 2, .offsets = (size_t[]){0, 3, 5}, .values_ns = (int64_t[]){10, 11, 12, 20, 21}};
    const struct distribution replay = {
        .kind = DISTRIBUTION_TRACE, .shift_ns = 100, .trace = &trace};
    for (uint32_t node = 0; node < 4; node++) {
        struct random random = {.seed = node};
        for (int64_t step = 0; step < 7; step++)
            CU_ASSERT_EQUAL(distribution_draw(&replay, &random, node),
                            node % 2 ? 120 + step % 2 : 110 + step % 3);
    }
    CU_ASSERT_EQUAL(distribution_least(&replay), 110);
}
