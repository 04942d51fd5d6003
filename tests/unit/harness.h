/* harness.h: TEST(name) { ... } defines a CUnit test and registers it, in a suite named after its
 * file. `unit_tests WORD` runs the suites whose names hold WORD. */
#pragma once

#include <CUnit/CUnit.h>

void harness_register(const char *file, const char *name, void (*test)(void));

#define TEST(name)                                                 \
    static void test_##name(void);                                 \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        harness_register(__FILE__, #name, test_##name);            \
    }                                                              \
    static void test_##name(void)

/* CU_ASSERT_FATAL, in a form that tells static analysis that the test ends. */
#define REQUIRE(condition)       \
    do {                         \
        if (!(condition)) {      \
            CU_FAIL(#condition); \
            return;              \
        }                        \
    } while (0)
