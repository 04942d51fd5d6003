/* The kernels in plain C. Their results are what every other set must give. */
#define TARGET
#include "src/model/kernels/loops.h"

#include <stdint.h>
#include <string.h>

#ifdef FP_FAST_FMAF
#define fused_multiply_add fmaf
#else
/* fmaf, which libm makes a hundred times slower where the CPU lacks it. The product is exact as a
 * double. If the sum is not, its last bit is made odd, so that rounding it again is harmless
 * (Boldo and Melquiond's rounding to odd). */
static inline float fused_multiply_add(float a, float b, float c)
{
    const double product = (double)a * (double)b;
    double sum = product + (double)c;
    const double c_in_sum = sum - product;
    const double error = (product - (sum - c_in_sum)) + ((double)c - c_in_sum);
    const double side = error * sum; /* Negative if the sum was rounded away from zero. */
    uint64_t bits = 0;
    memcpy(&bits, &sum, sizeof bits);
    bits = (bits - (side < 0)) | (fabs(side) > 0);
    memcpy(&sum, &bits, sizeof sum);
    return (float)sum;
}
#endif

static void multiply_add(float *restrict out, struct matrix a, struct matrix b, size_t rows,
                         size_t inner, size_t columns)
{
    for (size_t r = 0; r < rows; r++, out += columns)
        for (size_t k = 0; k < inner; k++) {
            const float scale = a.values[r * a.row_step + k * a.column_step];
            const float *row = b.values + k * b.row_step;
            for (size_t c = 0; c < columns; c++)
                out[c] = fused_multiply_add(scale, row[c * b.column_step], out[c]);
        }
}

const struct kernel_set portable_kernels = {"portable", add_scaled, all_finite, multiply_add};
