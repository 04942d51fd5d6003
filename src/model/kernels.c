#include "src/model/kernels.h"

#include <math.h>

void kernel_add_scaled(float *restrict to, const float *restrict from, float scale, size_t count)
{
    for (size_t i = 0; i < count; i++) to[i] += scale * from[i];
}

bool kernel_all_finite(const float *values, size_t count)
{
    int bad = 0;
    for (size_t i = 0; i < count; i++) bad |= !isfinite(values[i]);
    return !bad;
}

void kernel_multiply_add(float *restrict out, struct matrix a, struct matrix b, size_t rows,
                         size_t inner, size_t columns)
{
    for (size_t r = 0; r < rows; r++)
        for (size_t k = 0; k < inner; k++) {
            const float scale = a.values[r * a.row_step + k * a.column_step];
            for (size_t c = 0; c < columns; c++)
                out[r * columns + c] += scale * b.values[k * b.row_step + c * b.column_step];
        }
}
