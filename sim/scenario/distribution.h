/* distribution.h: a random duration. */
#pragma once

#include "sim/text/text.h"
#include "src/base/random.h"

enum distribution_kind {
    DISTRIBUTION_CONSTANT,
    DISTRIBUTION_UNIFORM,
    DISTRIBUTION_NORMAL,
    DISTRIBUTION_EXPONENTIAL,
    DISTRIBUTION_LOGNORMAL,
    DISTRIBUTION_PARETO,
    DISTRIBUTION_TRACE,
};

/* Measured times. Worker w's are values_ns[offsets[w] .. offsets[w + 1]), never none. */
struct trace {
    uint32_t workers;
    size_t *offsets;
    int64_t *values_ns;
};

/* All zeros is the constant 0. */
struct distribution {
    enum distribution_kind kind;
    int64_t shift_ns; /* Added to every draw. */
    double first;     /* The arguments; durations in nanoseconds. */
    double second;

    char *file;
    char *column;
    int64_t unit_ns;           /* 0 to take it from the column's name. */
    const struct trace *trace; /* Set once the file is loaded. */
};

bool distribution_parse(const char *text, struct distribution *distribution, struct text *why);
/* Text that parses to the same distribution. */
char *distribution_print(const struct distribution *distribution);
void distribution_free(struct distribution *distribution);

/* `index` is the drawing node's number within its role. A trace is replayed by the counter. */
int64_t distribution_draw(const struct distribution *distribution, struct random *random,
                          uint32_t index);
/* Of the draws of the node with that `index`. */
int64_t distribution_mean(const struct distribution *distribution, uint32_t index);

/* No draw is less. */
int64_t distribution_least(const struct distribution *distribution);

static inline bool distribution_is_zero(const struct distribution *distribution)
{
    return distribution->kind == DISTRIBUTION_CONSTANT && distribution->shift_ns == 0;
}
