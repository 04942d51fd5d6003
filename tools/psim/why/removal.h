/* removal.h: the changes to a scenario that take one fault or one resource's cost out of it. Each
 * is a list of what `--set` takes, so that a user can make the same run. */
#pragma once

#include "sim/plan/plan.h"

struct setting {
    char *section;
    const char *key;
    char *value;
};

struct removal {
    char *what; /* "fault NAME", "bandwidth" and so on. */
    VECTOR(struct setting) settings;
};

/* The scenario's faults come first, in order. Only the resources that cost it anything follow. */
struct removals {
    VECTOR(struct removal) list;
    size_t fault_count;
};

struct removals removals_of(const struct plan *plan);
void removals_free(struct removals *removals);

void removal_apply(const struct removal *removal, struct document *document);

/* Adds " --set ..." for each setting, quoted for a shell. */
void removal_print(const struct removal *removal, struct text *text);
