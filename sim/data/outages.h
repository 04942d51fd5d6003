/* outages.h: a history of when machines were down, for a fault to replay. */
#pragma once

#include "sim/scenario/scenario.h"

struct outage {
    int64_t start_ns;
    int64_t end_ns; /* May be NEVER. */
};

/* Machine m, in order of first appearance, has list[offsets[m] .. offsets[m + 1]), in order of
 * time. None of them touches the next. */
struct outages {
    uint32_t machines;
    size_t *offsets;
    struct outage *list;
    uint64_t hash; /* Of the file. */
};

/* From a table of node, start and end, or from JSON events. `unit_ns` is 0 if the file must give
 * it, and `place` is where the scenario asks for it. NULL after an error. */
struct outages *outages_read(const char *path, int64_t unit_ns, enum decimal_mark decimal,
                             struct place place, struct problems *problems);
void outages_destroy(struct outages *outages);
