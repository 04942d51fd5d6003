#include "src/base/memory.h"

#include "src/base/fatal.h"

#include <malloc.h>
#include <string.h>

static void *required(void *memory)
{
    if (!memory) fatal_environment("out of memory");
    return memory;
}

void memory_keep_large_blocks(void)
{
#ifdef M_MMAP_THRESHOLD
    enum { MIB = 1 << 20 };
    mallopt(M_MMAP_THRESHOLD, 32 * MIB); /* The most that glibc allows. */
    mallopt(M_TRIM_THRESHOLD, 512 * MIB);
#endif
}

void *memory_zeroed(size_t count, size_t size)
{
    return required(calloc(MAX(count, 1), MAX(size, 1)));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes)) return required(NULL);
    return required(realloc(memory, MAX(bytes, 1)));
}

void *memory_copy(const void *memory, size_t count, size_t size)
{
    void *copy = memory_resize(NULL, count, size);
    if (count > 0) memcpy(copy, memory, count * size);
    return copy;
}

void *memory_grow(void *items, size_t *capacity, size_t needed, size_t size)
{
    *capacity = MAX(needed, *capacity * 2);
    return memory_resize(items, *capacity, size);
}
