/* headroom.h: whether this process can have more memory, asked before it is allocated. */
#pragma once

#include "sim/text/problems.h"

struct headroom {
    double bytes;
    const char *limit; /* What sets it: "the address-space limit (ulimit -v)". */
};

/* The least that the resource limits, the cgroups and the machine leave. The last two are shared
 * evenly among the MPI ranks of this host. `root` is "" but in tests: it holds proc and sys. */
struct headroom headroom_measure(const char *root);

/* False, with an error that says who needs how much and names the limit, if `bytes` do not fit.
 * The format gives the subject of "need about 3 GB". */
PRINTF_LIKE(4, 5)
bool headroom_allows(double bytes, struct problems *problems, struct place place,
                     const char *format, ...);
