/* problems.h: errors and warnings about a user's input, collected so that all are shown at once. */
#pragma once

#include "sim/text/text.h"

#include <stdio.h>

enum exit_status { EXIT_PASSED, EXIT_FAILED, EXIT_BAD_INPUT, EXIT_ENVIRONMENT };

/* `file` may be NULL, and `line` 0. */
struct place {
    const char *file;
    uint64_t line;
};

struct problem {
    char *file;
    uint64_t line;
    char *message;
    bool is_warning;
};

/* All zeros is empty. */
struct problems {
    VECTOR(struct problem) list;
    size_t error_count;
    enum exit_status status; /* EXIT_PASSED until there is an error. */
};

PRINTF_LIKE(3, 4)
void problems_error(struct problems *problems, struct place place, const char *format, ...);
PRINTF_LIKE(3, 4)
void problems_warning(struct problems *problems, struct place place, const char *format, ...);
/* An error that is the machine's fault and not the input's. */
PRINTF_LIKE(3, 4)
void problems_environment(struct problems *problems, struct place place, const char *format, ...);
/* After a call on a file has failed: "WHAT: the reason in errno", with errno's status. */
void problems_errno(struct problems *problems, struct place place, const char *what);
/* A path that leads nowhere, or to a folder, is bad input. The rest is the machine's fault. */
enum exit_status exit_status_of_errno(int error);

/* One "FILE:LINE: message" a line, in the order of the lines, in a new string. */
char *problems_format(const struct problems *problems);
/* Adds those of `from`, which keeps none. */
void problems_move(struct problems *to, struct problems *from);
void problems_free(struct problems *problems);
