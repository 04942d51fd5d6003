/* parts.h: the files that a path stands for: itself, those in a folder, or those that match. */
#pragma once

#include "sim/text/problems.h"

struct part {
    char *path;
    uint64_t hash; /* Of its bytes, set by whoever reads it. */
};

struct parts {
    struct part *items;
    size_t count;
    size_t capacity;
};

/* Adds them in natural order, so that part-2 precedes part-10. False, with an error, if a folder
 * or a pattern holds none. */
bool parts_find(const char *path, struct parts *parts, struct problems *problems);
/* Moves all of `from` to the end of `to`. */
void parts_move(struct parts *to, struct parts *from);
void parts_free(struct parts *parts);
