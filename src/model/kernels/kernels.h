/* kernels.h: the loops that arithmetic spends its time in. They use the widest vectors that the
 * CPU has, and give the same bits whichever those are: every sum runs in a fixed order, and
 * a product is fused with its addition in kernel_multiply_add alone, there on every CPU. */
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

/* False if a value is not finite. CPUs disagree on the bits of a NaN, so it makes all NaNs alike.
 */
bool kernel_check_finite(float *values, size_t count);

/* out (rows x columns, row-major) += a (rows x inner) * b (inner x columns) */
void kernel_multiply_add(float *restrict out, struct matrix a, struct matrix b, size_t rows,
                         size_t inner, size_t columns);

/* "avx512", "avx2" or "portable". */
const char *kernel_name(void);
