/* kernels.h: the loops that arithmetic spends its time in. Every sum runs in a fixed order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Floats that comfortably share the first-level cache. */
#define KERNEL_BLOCK ((size_t)2048)

/* A read-only view of a matrix; swapping the steps transposes it. */
struct matrix {
    const float *values;
    size_t row_step;
    size_t column_step;
};

/* to += scale * from */
void kernel_add_scaled(float *restrict to, const float *restrict from, float scale, size_t count);

bool kernel_all_finite(const float *values, size_t count);

/* out (rows x columns, row-major) += a (rows x inner) * b (inner x columns) */
void kernel_multiply_add(float *restrict out, struct matrix a, struct matrix b, size_t rows,
                         size_t inner, size_t columns);
