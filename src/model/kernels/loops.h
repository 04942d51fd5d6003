/* loops.h: the kernels that the compiler vectorizes by itself. A set defines TARGET, the attributes
 * of its functions, and includes this. */
#pragma once

#include "src/model/kernels/set.h"

#include <float.h>
#include <math.h>

TARGET static void add_scaled(float *restrict to, const float *restrict from, float scale,
                              size_t count)
{
    for (size_t i = 0; i < count; i++) to[i] += scale * from[i];
}

TARGET static bool all_finite(const float *values, size_t count)
{
    int all = -1;
    for (size_t i = 0; i < count; i++) all &= fabsf(values[i]) <= FLT_MAX ? -1 : 0;
    return all != 0;
}
