/* reproducer.h: a failure as an ordinary scenario, which fails for as long as the bug is there and
 * passes once it is gone. */
#pragma once

#include "tools/psim/explore/shrink.h"

struct reproducer {
    char *text;
    struct result *result; /* Of running it. */
    char *message;         /* What goes wrong, in one line. */
};

/* `path` is where the text will be kept, or NULL. */
struct reproducer reproducer_make(const struct explorer *explorer, const struct shrunk *shrunk,
                                  const char *path);
void reproducer_free(struct reproducer *reproducer);
