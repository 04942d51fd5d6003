#include "tests/unit/harness.h"

#include "src/base/memory.h"

#include <CUnit/Basic.h>
#include <stdbool.h>
#include <string.h>

struct test {
    const char *suite;
    const char *name;
    void (*run)(void);
};

static VECTOR(struct test) tests;

void harness_register(const char *file, const char *name, void (*test)(void))
{
    VECTOR_PUSH(tests, (struct test){strrchr(file, '/') + 1, name, test});
}

int main(int argc, char **argv)
{
    if (CU_initialize_registry() != CUE_SUCCESS) return 1;
    for (size_t i = 0; i < tests.count; i++) {
        const struct test *test = &tests.items[i];
        if (argc > 1 && !strstr(test->suite, argv[1])) continue;
        CU_pSuite suite = CU_get_suite(test->suite);
        if (!CU_add_test(suite ? suite : CU_add_suite(test->suite, NULL, NULL), test->name,
                         test->run))
            return 1;
    }
    /* CU_basic_run_tests succeeds when assertions fail, and the clean-up zeroes their count. */
    const bool passed = CU_basic_run_tests() == CUE_SUCCESS && CU_get_number_of_failures() == 0 &&
                        CU_get_number_of_tests_run() > 0;
    CU_cleanup_registry();
    return passed ? 0 : 1;
}
