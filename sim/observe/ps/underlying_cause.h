/* underlying_cause.h: the fault without which a failed job would have completed. That need not be
 * the one at the root of the last waits, which is merely the one whose limit ran out first. */
#pragma once

#include "sim/observe/incidents.h"
#include "sim/observe/ps/ps_waits.h"

/* Observations cannot show what the faults would have gone on to do. A simulation's plan can. */
struct forecaster {
    /* One that has fired, and when the job would complete without it; or else the root's. May be
     * NULL. */
    uint16_t (*find_cause)(const struct forecaster *self, int64_t failed_ns,
                           const struct finding *root, int64_t *completes_ns);
    const void *context;
    const uint64_t *fired; /* Per fault. */
};

/* For the incident that ends the job. The wait graph's cause is left with no fault if nothing
 * speaks against the root that the waits of the `suspects` lead to. */
void underlying_cause_set(struct ps_waits *waits, const struct incident *incident,
                          const struct node_set *suspects, const struct forecaster *forecaster);
