/* failures.h: the distinct failures that a search has met, each shrunk, and their report. */
#pragma once

#include "tools/psim/explore/reproducer.h"

struct found_failure {
    struct shrunk shrunk;
    struct reproducer reproducer;
};

/* All zeros but `explorer` is empty. */
struct failures {
    const struct explorer *explorer;
    VECTOR(struct found_failure) list; /* In the order of their finding. */
    const char *saved;                 /* Where the first now is, or NULL. */
};

/* Whether one of them is the same failure, from no more faults, and of no kind that `trial` lacks.
 */
bool failures_cover(const struct failures *failures, const struct failure *failure,
                    const struct trial *trial);
/* Adds it, in place of those that it covers. */
void failures_add(struct failures *failures, const struct shrunk *shrunk);

/* Makes each a scenario, and writes the first to `path` unless that is NULL. */
void failures_finish(struct failures *failures, const char *path, struct problems *problems);
/* After that. */
json_t *failures_to_json(const struct failures *failures);
void failures_explain(struct text *text, const struct failures *failures);
/* A line for each. */
void failures_list(struct text *text, const struct failures *failures);

void failures_free(struct failures *failures);
