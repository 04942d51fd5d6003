#include "src/ps/table/sparse_traffic.h"

#include "src/base/exact_math.h"
#include "src/base/fatal.h"
#include "src/base/memory.h"
#include "src/base/random.h"

#include <math.h>
#include <stdbool.h>

/* Counts are worked out for 1, 2, 4 ... steps. The commonest ids are taken one by one, and the rest
 * in bands within which they are nearly equally likely. */
enum { SPANS = 24, SINGLE_IDS_LEAST = 4096 };
static const double BAND_GROWTH = 1.005;

/* Sums over a shard's ids, each of which is used with some probability q. */
struct moments {
    double mean;     /* Of q. */
    double spread;   /* Of q (1 - q): the variance, if the number of draws were free. */
    double coupling; /* Of (1 - q) x its expected draws: how the count follows that number. */
};

struct sparse_traffic {
    struct sparse_table table;
    uint32_t shards;
    uint64_t seed;
    struct moments (*moments)[SPANS]; /* By shard. */
};

/* The ids from `first` up to the next band's first, counting from 1. */
struct band {
    uint64_t first;
    uint64_t count;
    double weight; /* Of each. */
};

static bool next_band(const struct sparse_traffic *traffic, struct band *band)
{
    const uint64_t first = band->first + band->count;
    if (first > traffic->table.rows) return false;
    /* Whole rounds of the shards, so that a band is the same for all of them. */
    const uint64_t rounds = MIN((uint64_t)((double)first * (BAND_GROWTH - 1)) / traffic->shards + 1,
                                (traffic->table.rows - first + 1) / traffic->shards);
    const bool is_single = first <= MAX(SINGLE_IDS_LEAST, 16 * traffic->shards) || rounds == 0;
    *band = (struct band){first, is_single ? 1 : rounds * traffic->shards};
    const double middle = (double)first + (double)(band->count - 1) / 2;
    band->weight = exact_exp(-traffic->table.zipf * exact_log(middle));
    return true;
}

/* Adds `count` ids, each drawn with that probability. */
static void add_ids(struct moments moments[SPANS], double count, double probability, double ids)
{
    const double exponent = ids * exact_log1p(-probability);
    /* The series keeps the digits that 1 - exp loses. */
    double used = exponent > -1e-5 ? -exponent * (1 + exponent / 2) : 1 - exact_exp(exponent);
    for (size_t span = 0; span < SPANS; span++) {
        moments[span].mean += count * used;
        moments[span].spread += count * used * (1 - used);
        moments[span].coupling += count * (1 - used) * ids * probability;
        used *= 2 - used;
        ids *= 2;
    }
}

struct sparse_traffic *sparse_traffic_create(struct sparse_table table, uint32_t shards,
                                             uint64_t seed)
{
    ASSERT(table.rows > 0 && table.ids > 0 && shards > 0);
    struct sparse_traffic *traffic = NEW(struct sparse_traffic);
    *traffic = (struct sparse_traffic){table, shards, seed,
                                       memory_zeroed(shards, sizeof *traffic->moments)};
    double total = 0;
    for (struct band band = {1}; next_band(traffic, &band);)
        total += band.weight * (double)band.count;

    struct moments common[SPANS] = {0};
    for (struct band band = {1}; next_band(traffic, &band);) {
        if (band.count == 1)
            add_ids(traffic->moments[(band.first - 1) % shards], 1, band.weight / total, table.ids);
        else
            add_ids(common, (double)band.count / shards, band.weight / total, table.ids);
    }
    for (size_t shard = 0; shard < shards; shard++)
        for (size_t span = 0; span < SPANS; span++) {
            traffic->moments[shard][span].mean += common[span].mean;
            traffic->moments[shard][span].spread += common[span].spread;
            traffic->moments[shard][span].coupling += common[span].coupling;
        }
    return traffic;
}

void sparse_traffic_destroy(struct sparse_traffic *traffic)
{
    if (traffic) free(traffic->moments);
    free(traffic);
}

static uint64_t rows_held(const struct sparse_traffic *traffic, uint32_t shard)
{
    return traffic->table.rows / traffic->shards + (shard < traffic->table.rows % traffic->shards);
}

uint32_t sparse_traffic_rows(const struct sparse_traffic *traffic, uint32_t trainer,
                             struct step_span steps, uint32_t shard)
{
    if (!traffic || steps.count == 0 || rows_held(traffic, shard) == 0) return 0;
    size_t span = 0;
    while (span + 2 < SPANS && steps.count >> (span + 1) > 0) span++;
    const struct moments *below = &traffic->moments[shard][span];
    const double draws = (double)traffic->table.ids * (1 << span);
    double mean = below->mean;
    /* Between two spans, the count grows as a power of the steps. */
    if (steps.count > 1U << span && mean > 0)
        mean *= exact_exp(exact_log(below[1].mean / mean) / exact_log(2) *
                          exact_log((double)steps.count / (1 << span)));
    const double most = MIN(MIN((double)rows_held(traffic, shard), UINT32_MAX),
                            (double)traffic->table.ids * steps.count);
    mean = MIN(mean, most);

    struct random random = random_stream(traffic->seed, RANDOM_SPARSE, trainer, steps.last);
    random.counter = 2 * (uint64_t)shard;
    const double variance = MAX(0, below->spread - below->coupling * below->coupling / draws);
    const double deviation = sqrt(variance) * random_normal(&random);
    /* Cutting both tails alike, and rounding by chance, leave the mean as it is. */
    const double room = MIN(mean, most - mean);
    const double rows = mean + MAX(-room, MIN(room, deviation)) + random_unit(&random);
    return (uint32_t)MIN(rows, most);
}

uint64_t sparse_traffic_bytes(const struct sparse_traffic *traffic, uint64_t rows)
{
    return traffic ? rows * traffic->table.row_bytes : 0;
}

uint64_t sparse_traffic_stored_bytes(const struct sparse_traffic *traffic, uint32_t shard)
{
    return traffic ? sparse_traffic_bytes(traffic, rows_held(traffic, shard)) : 0;
}
