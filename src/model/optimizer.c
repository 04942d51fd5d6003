#include "src/model/optimizer.h"

#include "src/model/kernels/kernels.h"

#include <math.h>

static const double ADAM_BETA1 = 0.9;
static const double ADAM_BETA2 = 0.999;
static const float ADAM_EPSILON = 1e-8F;
static const float ADAGRAD_EPSILON = 1e-10F;

size_t optimizer_state_size(const struct optimizer *optimizer)
{
    if (optimizer->kind == OPTIMIZER_SGD) return 0;
    return optimizer->kind == OPTIMIZER_ADAM ? 2 : 1;
}

void optimizer_tick(const struct optimizer *optimizer, struct optimizer_clock *clock)
{
    clock->rate =
        optimizer->learning_rate * schedule_factor(&optimizer->schedule, clock->updates++);
    clock->first = 1 - (1 - clock->first) * ADAM_BETA1;
    clock->second = 1 - (1 - clock->second) * ADAM_BETA2;
}

static void adam(const struct optimizer_clock *clock, float *restrict values, float *restrict state,
                 const float *restrict gradient, size_t count)
{
    const float step = (float)(clock->rate / clock->first);
    const float correction = (float)sqrt(clock->second);
    float *mean = state;
    float *square = state + count;
    for (size_t i = 0; i < count; i++) {
        mean[i] = (float)ADAM_BETA1 * mean[i] + (float)(1 - ADAM_BETA1) * gradient[i];
        square[i] =
            (float)ADAM_BETA2 * square[i] + (float)(1 - ADAM_BETA2) * gradient[i] * gradient[i];
        values[i] -= step * mean[i] / (sqrtf(square[i]) / correction + ADAM_EPSILON);
    }
}

bool optimizer_step(const struct optimizer *optimizer, const struct optimizer_clock *clock,
                    float *restrict values, float *restrict state, const float *restrict gradient,
                    size_t count)
{
    const float rate = (float)clock->rate;
    const float momentum = (float)optimizer->momentum;
    switch (optimizer->kind) {
    case OPTIMIZER_SGD: kernel_add_scaled(values, gradient, -rate, count); break;
    case OPTIMIZER_MOMENTUM:
        for (size_t i = 0; i < count; i++) state[i] = momentum * state[i] + gradient[i];
        kernel_add_scaled(values, state, -rate, count);
        break;
    case OPTIMIZER_ADAGRAD:
        for (size_t i = 0; i < count; i++) {
            state[i] += gradient[i] * gradient[i];
            values[i] -= rate * gradient[i] / (sqrtf(state[i]) + ADAGRAD_EPSILON);
        }
        break;
    case OPTIMIZER_ADAM: adam(clock, values, state, gradient, count); break;
    }
    return kernel_check_finite(values, count);
}
