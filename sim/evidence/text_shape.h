/* text_shape.h: matches text against a regular expression in which # stands for a captured number.
 */
#pragma once

#include <regex.h>
#include <stdbool.h>

enum { SHAPE_GROUPS_MAX = 12 };

/* `shape` lives as long as the process, and is compiled once. `flags` are regcomp's, and always the
 * same for one shape. */
bool shape_matches(const char *shape, int flags, const char *text,
                   regmatch_t groups[SHAPE_GROUPS_MAX]);
