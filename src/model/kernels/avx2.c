#include "src/model/kernels/set.h"

#if HAS_X86_KERNELS
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,fma")))

typedef __m256 lanes;
enum { LANES = 8, TILE_VECTORS = 2 };

TARGET static inline __m256i first_lanes(size_t count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

TARGET static inline lanes lanes_load(const float *from, size_t count)
{
    return count == LANES ? _mm256_loadu_ps(from) : _mm256_maskload_ps(from, first_lanes(count));
}

TARGET static inline void lanes_store(float *to, lanes values, size_t count)
{
    if (count == LANES)
        _mm256_storeu_ps(to, values);
    else
        _mm256_maskstore_ps(to, first_lanes(count), values);
}

TARGET static inline lanes lanes_multiply_add(float a, lanes b, lanes c)
{
    return _mm256_fmadd_ps(_mm256_set1_ps(a), b, c);
}

#include "src/model/kernels/loops.h"
#include "src/model/kernels/tiles.h"

const struct kernel_set avx2_kernels = {"avx2", add_scaled, all_finite, multiply_add};
#endif
