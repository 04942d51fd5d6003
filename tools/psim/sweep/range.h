/* range.h: a value that stands for many: 1..8, 500ms..2s:250ms, 1..64:x2, exponential(1..5ms). */
#pragma once

#include "sim/text/text.h"

enum { ARMS_MAX = 10000 };

struct values {
    VECTOR(char *) list;
};

/* Adds the values of the first range in `text`, each with the text around it; or, if there is no
 * range, `text` itself. False, with the cause in `why`, for a range that makes no sense. */
bool range_expand(const char *text, struct values *values, struct text *why);
