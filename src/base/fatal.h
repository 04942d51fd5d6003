/* fatal.h: the ways a process ends early. Assertions catch our own bugs and are always on. */
#pragma once

#define ASSERT(condition) \
    (__builtin_expect(!(condition), 0) ? fatal_assertion(__FILE__, __LINE__, #condition) : (void)0)

_Noreturn void fatal_assertion(const char *file, int line, const char *condition);

/* The machine let us down: prints the cause and exits with status 3. A program that runs on
 * several ranks may define its own, so that the cause is printed once. */
_Noreturn void fatal_environment(const char *cause);
