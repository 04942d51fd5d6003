#include "src/model/kernels/set.h"

#include <math.h>

#if HAS_X86_KERNELS
#include <sys/platform/x86.h>
#endif

/* AVX-512 lowers the clock of some CPUs for a while, which little work does not pay for. */
enum { AVX512_LEAST_PRODUCTS = 1 << 15 };

/* Asking glibc, and not the CPU, lets GLIBC_TUNABLES turn the vector kernels off. */
const struct kernel_set *kernel_set_up_to(enum kernel_level most)
{
#if HAS_X86_KERNELS
    if (most >= KERNELS_AVX2 && CPU_FEATURE_ACTIVE(AVX2) && CPU_FEATURE_ACTIVE(FMA))
        return most >= KERNELS_AVX512 && CPU_FEATURE_ACTIVE(AVX512F) ? &avx512_kernels
                                                                     : &avx2_kernels;
#endif
    (void)most;
    return &portable_kernels;
}

const char *kernel_name(void)
{
    return kernel_set_up_to(KERNELS_AVX512)->name;
}

/* These loops wait for memory, so vectors wider than AVX2's gain nothing. */
static const struct kernel_set *set_for_loop(size_t count)
{
    return count <= 16 ? &portable_kernels : kernel_set_up_to(KERNELS_AVX2);
}

void kernel_add_scaled(float *restrict to, const float *restrict from, float scale, size_t count)
{
    set_for_loop(count)->add_scaled(to, from, scale, count);
}

bool kernel_check_finite(float *values, size_t count)
{
    if (set_for_loop(count)->all_finite(values, count)) return true;
    for (size_t i = 0; i < count; i++)
        if (isnan(values[i])) values[i] = NAN;
    return false;
}

static struct matrix transposed(struct matrix matrix)
{
    return (struct matrix){matrix.values, matrix.column_step, matrix.row_step};
}

void kernel_multiply_add(float *restrict out, struct matrix a, struct matrix b, size_t rows,
                         size_t inner, size_t columns)
{
    const struct kernel_set *set = kernel_set_up_to(
        rows * inner * columns >= AVX512_LEAST_PRODUCTS ? KERNELS_AVX512 : KERNELS_AVX2);
    /* Vectors run along a row of `out`, and one column is stored just as one row is. */
    if (columns == 1 && a.row_step == 1)
        set->multiply_add(out, transposed(b), transposed(a), 1, inner, rows);
    else
        set->multiply_add(out, a, b, rows, inner, columns);
}
