/* grid.h: the arms of a sweep: every combination of the values of --vary. */
#pragma once

#include "sim/scenario/document.h"
#include "tools/psim/sweep/range.h"

struct axis {
    char *key; /* "section.key" */
    struct values values;
};

/* All zeros has one arm, which changes nothing. The last axis changes fastest. */
struct grid {
    VECTOR(struct axis) axes;
};

/* `assignment` is "section.key=a,b,c". */
void grid_add_axis(struct grid *grid, const char *assignment, struct problems *problems);
void grid_free(struct grid *grid);

size_t grid_arms(const struct grid *grid);
const char *grid_value(const struct grid *grid, size_t arm, size_t axis);
/* "section.key=value", as --set takes it, in a new string. */
char *grid_setting(const struct grid *grid, size_t arm, size_t axis);
/* A copy of `document` with the arm's settings. */
struct document *grid_apply(const struct grid *grid, size_t arm, const struct document *document,
                            struct problems *problems);
