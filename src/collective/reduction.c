#include "src/collective/reduction.h"

#include "src/base/fatal.h"
#include "src/base/memory.h"

#include <math.h>
#include <string.h>

/* In blocks this short, the total stays in the cache and all terms are fetched at once. */
enum { BLOCK_BYTES = 512 };
enum { LANES = 64 };

static float float_from_bits(uint32_t bits)
{
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint32_t bits_of(float value)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float from_bfloat16(uint16_t bits)
{
    return float_from_bits((uint32_t)bits << 16);
}

/* Both of these round to the nearest, and a tie to the even. */
static uint16_t to_bfloat16(float value)
{
    const uint32_t bits = bits_of(value);
    return isnan(value) ? 0x7FC0 : (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static uint16_t to_float16(float value)
{
    const uint32_t sign = bits_of(value) >> 16 & 0x8000;
    const float size = fabsf(value);
    if (!(size < 65520)) return (uint16_t)(sign | (isnan(value) ? 0x7E00 : 0x7C00));
    /* Beside 0.5, a float's last place is that of a subnormal half. */
    if (size < 0x1p-14F) return (uint16_t)(sign | (bits_of(size + 0.5F) - bits_of(0.5F)));
    const uint32_t bits = bits_of(size * 0x1p-112F);
    return (uint16_t)(sign | (bits + 0xFFF + (bits >> 13 & 1)) >> 13);
}

static float from_float16(uint16_t bits)
{
    const uint32_t rest = (uint32_t)(bits & 0x7FFF) << 13;
    const float size = (bits & 0x7C00) == 0x7C00 ? float_from_bits(rest | 0x7F800000)
                                                 : float_from_bits(rest) * 0x1p112F;
    return bits & 0x8000 ? -size : size;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define RUN(count, stored, wide, load, store, expression)       \
    for (size_t i = 0; i < (count); i++) {                      \
        const wide a = load(((stored *)total)[first + i]);      \
        const wide b = load(((const stored *)term)[first + i]); \
        ((stored *)total)[first + i] = store(expression);       \
        (void)b;                                                \
    }

/* At -O2, only a loop of a known length is vectorized. */
#define EACH(stored, ...)                                                 \
    for (size_t first = 0; first < size / sizeof(stored); first += LANES) \
        if (first + LANES <= size / sizeof(stored)) {                     \
            RUN(LANES, stored, __VA_ARGS__)                               \
        } else {                                                          \
            RUN(size / sizeof(stored) - first, stored, __VA_ARGS__)       \
        }                                                                 \
    break

/* With REDUCE_AVG, it divides the total by `divisor`. */
#define DEFINE_REAL(name, stored, wide, load, store)                                            \
    static void name(enum reduction reduction, void *restrict total, const void *restrict term, \
                     size_t size, uint32_t divisor)                                             \
    {                                                                                           \
        switch (reduction) {                                                                    \
        case REDUCE_SUM: EACH(stored, wide, load, store, a + b);                                \
        case REDUCE_AVG: EACH(stored, wide, load, store, a / (wide)divisor);                    \
        case REDUCE_PRODUCT: EACH(stored, wide, load, store, a *b);                             \
        case REDUCE_MIN: EACH(stored, wide, load, store, b < a ? b : a);                        \
        default: EACH(stored, wide, load, store, a < b ? b : a);                                \
        }                                                                                       \
    }

/* Sums and products wrap around. */
#define DEFINE_WHOLE(name, stored, store)                                                       \
    static void name(enum reduction reduction, void *restrict total, const void *restrict term, \
                     size_t size, uint32_t divisor)                                             \
    {                                                                                           \
        switch (reduction) {                                                                    \
        case REDUCE_SUM: EACH(stored, uint64_t, (uint64_t), store, a + b);                      \
        case REDUCE_AVG: EACH(stored, int64_t, (int64_t), store, a / divisor);                  \
        case REDUCE_PRODUCT: EACH(stored, uint64_t, (uint64_t), store, a *b);                   \
        case REDUCE_MIN: EACH(stored, int64_t, (int64_t), store, MIN(a, b));                    \
        case REDUCE_MAX: EACH(stored, int64_t, (int64_t), store, MAX(a, b));                    \
        case REDUCE_BAND: EACH(stored, uint64_t, (uint64_t), store, a &b);                      \
        case REDUCE_BOR: EACH(stored, uint64_t, (uint64_t), store, a | b);                      \
        default: EACH(stored, uint64_t, (uint64_t), store, a ^ b);                              \
        }                                                                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_REAL(fold_float32, float, float, (float), (float))
DEFINE_REAL(fold_float64, double, double, (double), (double))
DEFINE_REAL(fold_float16, uint16_t, float, from_float16, to_float16)
DEFINE_REAL(fold_bfloat16, uint16_t, float, from_bfloat16, to_bfloat16)
DEFINE_WHOLE(fold_int8, int8_t, (int8_t))
DEFINE_WHOLE(fold_uint8, uint8_t, (uint8_t))
DEFINE_WHOLE(fold_int16, int16_t, (int16_t))
DEFINE_WHOLE(fold_int32, int32_t, (int32_t))
DEFINE_WHOLE(fold_int64, int64_t, (int64_t))
DEFINE_WHOLE(fold_bool, uint8_t, 0 !=)

static const struct {
    const char *name;
    void (*fold)(enum reduction reduction, void *total, const void *term, size_t size,
                 uint32_t divisor);
} TYPES[] = {
    [ELEMENT_OPAQUE] = {"sparse", NULL},
    [ELEMENT_FLOAT32] = {"float32", fold_float32},
    [ELEMENT_FLOAT64] = {"float64", fold_float64},
    [ELEMENT_FLOAT16] = {"float16", fold_float16},
    [ELEMENT_BFLOAT16] = {"bfloat16", fold_bfloat16},
    [ELEMENT_INT8] = {"int8", fold_int8},
    [ELEMENT_UINT8] = {"uint8", fold_uint8},
    [ELEMENT_INT16] = {"int16", fold_int16},
    [ELEMENT_INT32] = {"int32", fold_int32},
    [ELEMENT_INT64] = {"int64", fold_int64},
    [ELEMENT_BOOL] = {"bool", fold_bool},
};
ASSERT_ROWS(TYPES, ELEMENT_TYPES);

enum element_type element_type_named(const char *name)
{
    for (enum element_type type = 0; name && type < ELEMENT_TYPES; type++)
        if (strcmp(TYPES[type].name, name) == 0) return type;
    return ELEMENT_OPAQUE;
}

enum reduction reduction_named(const char *name)
{
    static const char *const names[] = {"sum", "avg",  "product", "min",
                                        "max", "band", "bor",     "bxor"};
    ASSERT_ROWS(names, REDUCTIONS);
    for (enum reduction reduction = 0; name && reduction < REDUCTIONS; reduction++)
        if (strcmp(names[reduction], name) == 0) return reduction;
    return REDUCTIONS;
}

bool reduction_applies(enum reduction reduction, enum element_type type)
{
    return type != ELEMENT_OPAQUE && reduction < (type < ELEMENT_INT8 ? REDUCE_BAND : REDUCTIONS);
}

void reduce_terms(enum reduction reduction, enum element_type type, void *total,
                  const char *const *terms, uint32_t count, size_t size)
{
    ASSERT(reduction_applies(reduction, type) && count > 0);
    for (size_t at = 0; at < size; at += BLOCK_BYTES) {
        const size_t block = MIN(BLOCK_BYTES, size - at);
        char *part = memcpy((char *)total + at, terms[0] + at, block);
        for (uint32_t i = 1; i < count; i++)
            TYPES[type].fold(reduction == REDUCE_AVG ? REDUCE_SUM : reduction, part, terms[i] + at,
                             block, 1);
        if (reduction == REDUCE_AVG) TYPES[type].fold(reduction, part, terms[0] + at, block, count);
    }
}
