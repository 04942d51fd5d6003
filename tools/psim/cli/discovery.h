/* discovery.h: the scenarios that a list of files and folders stands for. */
#pragma once

#include "sim/text/text.h"

struct test_case {
    char *path;
    char *obstacle; /* Why there is nothing to run at `path`, or NULL. */
};

struct test_cases {
    VECTOR(struct test_case) list;
};

/* Adds a file as it is, and for a folder every *.ini below it that is not hidden, in the order of
 * the names' bytes. It always adds a case, so that a path with nothing in it cannot pass. */
void test_cases_add(struct test_cases *cases, const char *path);
uint64_t test_cases_hash(const struct test_cases *cases);
void test_cases_free(struct test_cases *cases);
