#include "sim/scenario/distribution.h"

#include "src/base/duration.h"
#include "src/base/exact_math.h"

enum { MEAN_DRAWS = 16384 };

static double mean_of_trace(const struct trace *trace, uint32_t index)
{
    const size_t *offsets = &trace->offsets[index % trace->workers];
    double sum = 0;
    for (size_t i = offsets[0]; i < offsets[1]; i++) sum += (double)trace->values_ns[i];
    return sum / (double)(offsets[1] - offsets[0]);
}

static double mean_of_draws(const struct distribution *distribution)
{
    struct random random = {0};
    double sum = 0;
    for (int i = 0; i < MEAN_DRAWS; i++)
        sum += (double)(distribution_draw(distribution, &random, 0) - distribution->shift_ns);
    return sum / MEAN_DRAWS;
}

static double mean_unshifted(const struct distribution *distribution, uint32_t index)
{
    const double first = distribution->first;
    const double second = distribution->second;
    switch (distribution->kind) {
    case DISTRIBUTION_CONSTANT: return 0;
    case DISTRIBUTION_UNIFORM: return (first + second) / 2;
    case DISTRIBUTION_EXPONENTIAL: return first;
    case DISTRIBUTION_LOGNORMAL: return first * exact_exp(second * second / 2);
    case DISTRIBUTION_TRACE: return mean_of_trace(distribution->trace, index);
    /* The cut at 0 matters only near it, and so heavy a tail has no mean. */
    case DISTRIBUTION_NORMAL: return first > 4 * second ? first : mean_of_draws(distribution);
    case DISTRIBUTION_PARETO:
        return second > 1 ? first * second / (second - 1) : mean_of_draws(distribution);
    }
    return 0;
}

int64_t distribution_mean(const struct distribution *distribution, uint32_t index)
{
    const int64_t ns = time_from_double(mean_unshifted(distribution, index));
    return MIN(TIME_MAX, distribution->shift_ns + ns);
}
