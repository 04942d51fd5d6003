#include "src/base/fatal.h"

#include <stdio.h>
#include <stdlib.h>

void fatal_assertion(const char *file, int line, const char *condition)
{
    fprintf(stderr, "psim: bug: %s:%d: assertion failed: %s\n", file, line, condition);
    abort();
}

__attribute__((weak)) void fatal_environment(const char *cause)
{
    fprintf(stderr, "psim: %s\n", cause);
    _Exit(3);
}
