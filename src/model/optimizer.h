/* optimizer.h: the update rules, with PyTorch's formulas and defaults. A sparse row takes a step
 * only when it is in a batch, so for rows, momentum and Adam are the lazy kinds. */
#pragma once

#include "src/model/schedule.h"

#include <stdbool.h>
#include <stddef.h>

enum optimizer_kind { OPTIMIZER_SGD, OPTIMIZER_MOMENTUM, OPTIMIZER_ADAGRAD, OPTIMIZER_ADAM };

struct optimizer {
    enum optimizer_kind kind;
    double learning_rate;
    double momentum;
    struct schedule schedule;
};

/* How far one variable has got. All zeros before the first step. */
struct optimizer_clock {
    uint64_t updates; /* That the schedule has seen. */
    double rate;      /* Of the step under way. */
    /* Adam's bias corrections, 1 - beta^steps. */
    double first;
    double second;
};

/* Floats of state per parameter. State starts as zeros. */
size_t optimizer_state_size(const struct optimizer *optimizer);

/* Call once before each step of a variable. */
void optimizer_tick(const struct optimizer *optimizer, struct optimizer_clock *clock);

/* False if a value is no longer finite. */
bool optimizer_step(const struct optimizer *optimizer, const struct optimizer_clock *clock,
                    float *restrict values, float *restrict state, const float *restrict gradient,
                    size_t count);
