#include "src/model/kernels/set.h"

#if HAS_X86_KERNELS
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f")))

typedef __m512 lanes;
enum { LANES = 16, TILE_VECTORS = 4 };

static inline __mmask16 first_lanes(size_t count)
{
    return (__mmask16)((1U << count) - 1);
}

TARGET static inline lanes lanes_load(const float *from, size_t count)
{
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}

TARGET static inline void lanes_store(float *to, lanes values, size_t count)
{
    _mm512_mask_storeu_ps(to, first_lanes(count), values);
}

TARGET static inline lanes lanes_multiply_add(float a, lanes b, lanes c)
{
    return _mm512_fmadd_ps(_mm512_set1_ps(a), b, c);
}

#include "src/model/kernels/loops.h"
#include "src/model/kernels/tiles.h"

const struct kernel_set avx512_kernels = {"avx512", add_scaled, all_finite, multiply_add};
#endif
