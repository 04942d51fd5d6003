/* repertoire.h: which faults an exhaustive search puts at each kind of site. */
#pragma once

#include "tools/psim/explore/draw.h"
#include "tools/psim/explore/sites.h"

enum { LENGTHS_MAX = 8 };

/* How long a delay, a pause or the wait for a restart is. Rising, and each once. */
struct fault_lengths {
    int64_t ns[LENGTHS_MAX];
    size_t count;
};

struct repertoire {
    const struct dimensions *dimensions;
    struct fault_lengths lengths;
    uint32_t kinds; /* A bit for each kind of fault that it has. */
    bool has_restarts;
    bool has_crashes_for_good;
    struct fault_choices {
        size_t count;
        struct fault_choice {
            enum fault_kind kind;
            int64_t ns; /* NEVER if it has no length, or is for good. */
        } items[2 * LENGTHS_MAX + 3];
    } at[SITE_KINDS][ROLE_COUNT];
};

/* False if there is no room. */
bool fault_lengths_add(struct fault_lengths *lengths, int64_t ns);

/* Without `lengths`, it takes them from the scenario's step, timeouts and deadlines. Unless
 * `skips`, it also has the faults that no node can notice. */
struct repertoire repertoire_make(const struct dimensions *dimensions, struct fault_lengths lengths,
                                  bool skips);

const struct fault_choices *repertoire_at(const struct repertoire *repertoire,
                                          const struct site *site);

/* Adds a fault to the trial that strikes at the site, and only there. */
void repertoire_place(const struct repertoire *repertoire, const struct site *site,
                      struct fault_choice choice, struct trial *trial);
