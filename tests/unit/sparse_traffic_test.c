/* The counts that stand in for drawing ids, against really drawing them. */
#include "src/base/random.h"
#include "src/ps/table/sparse_traffic.h"
#include "tests/unit/harness.h"

#include <math.h>
#include <string.h>

enum { ROWS_MOST = 6001, SHARDS = 4, STEPS = 2000 };

struct spread {
    double sum, squares;
};

static void note(struct spread *spread, double count)
{
    spread->sum += count;
    spread->squares += count * count;
}

static double variance_of(struct spread spread)
{
    return spread.squares / STEPS - spread.sum * spread.sum / STEPS / STEPS;
}

static size_t draw_id(const double *cumulative, size_t rows, struct random *random)
{
    const double target = random_unit(random) * cumulative[rows - 1];
    size_t low = 0;
    for (size_t high = rows - 1; low < high;) {
        const size_t middle = (low + high) / 2;
        if (cumulative[middle] < target)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void check_table(struct sparse_table table)
{
    static double cumulative[ROWS_MOST];
    static uint32_t last_used[ROWS_MOST];
    memset(last_used, 0, sizeof last_used);
    for (size_t k = 0; k < table.rows; k++)
        cumulative[k] = (k > 0 ? cumulative[k - 1] : 0) + pow((double)k + 1, -table.zipf);
    struct sparse_traffic *traffic = sparse_traffic_create(table, SHARDS, 1);
    struct random random = random_stream(1, RANDOM_DATA, 0, 0);
    struct spread drawn[SHARDS] = {0};
    struct spread modelled[SHARDS] = {0};
    for (uint32_t step = 1; step <= STEPS; step++) {
        double counts[SHARDS] = {0};
        for (uint32_t i = 0; i < table.ids; i++) {
            const size_t id = draw_id(cumulative, table.rows, &random);
            counts[id % SHARDS] += last_used[id] != step;
            last_used[id] = step;
        }
        for (uint32_t s = 0; s < SHARDS; s++) {
            note(&drawn[s], counts[s]);
            note(&modelled[s], sparse_traffic_rows(traffic, 0, (struct step_span){step, 1}, s));
        }
    }
    for (size_t s = 0; s < SHARDS; s++) {
        const double variance = variance_of(drawn[s]);
        CU_ASSERT(fabs(modelled[s].sum - drawn[s].sum) <= 4 * sqrt(2 * STEPS * variance));
        /* Rounding adds up to a quarter. */
        CU_ASSERT(fabs(variance_of(modelled[s]) - variance) <= 0.2 * variance + 0.25);
    }
    sparse_traffic_destroy(traffic);
}

TEST(each_shards_rows_have_the_mean_and_variance_of_real_draws)
{
    check_table((struct sparse_table){ROWS_MOST, 1, 200, 0});
    check_table((struct sparse_table){ROWS_MOST, 1, 200, 1.05});
}

TEST(the_hottest_ids_make_their_shards_hot)
{
    check_table((struct sparse_table){ROWS_MOST, 1, 10, 2.5});
    check_table((struct sparse_table){3, 1, 2, 1});
}
