/* set.h: the kernels as built for one kind of CPU. For kernels.c and its tests. */
#pragma once

#include "src/model/kernels/kernels.h"

#if defined(__x86_64__) && __has_include(<sys/platform/x86.h>)
#define HAS_X86_KERNELS 1
#else
#define HAS_X86_KERNELS 0
#endif

struct kernel_set {
    const char *name;
    void (*add_scaled)(float *restrict to, const float *restrict from, float scale, size_t count);
    bool (*all_finite)(const float *values, size_t count);
    void (*multiply_add)(float *restrict out, struct matrix a, struct matrix b, size_t rows,
                         size_t inner, size_t columns);
};

enum kernel_level { KERNELS_PORTABLE, KERNELS_AVX2, KERNELS_AVX512 };

extern const struct kernel_set portable_kernels, avx2_kernels, avx512_kernels;

/* The widest set that this CPU runs, up to `most`. */
const struct kernel_set *kernel_set_up_to(enum kernel_level most);
