/* saved_calls.h: the table of calls that plays a diagnosed job again.
 *
 * Dumps begin at different calls and lack ranks, so their entries cannot be played as they are.
 * Instead every call that any rank recorded is given to all of its group, in one order for all,
 * which by itself cannot hang. The last step holds the calls that the ranks were found in. */
#pragma once

#include "sim/run/post_mortem.h"

struct saved_calls {
    char *table;
    uint32_t last_step;
    int64_t timeout_ns;
};

struct saved_calls saved_calls_make(const struct evidence *evidence,
                                    const struct collective_checks *checks);

/* Whether the table's rows are the trouble. Otherwise it takes faults on the culprits. */
bool trouble_is_in_calls(const struct collective_checks *checks);
