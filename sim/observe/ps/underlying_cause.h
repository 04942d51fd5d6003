/* underlying_cause.h: the fault without which a failed job would have completed. That need not be
 * the one at the root of the last waits, which is merely the one whose limit ran out first. */
#pragma once

#include "sim/observe/incidents.h"
#include "sim/observe/ps/ps_waits.h"

/* For the incident that ends the job, whose waits lead to `root`. The finding has no fault if
 * nothing speaks against that root. */
struct finding underlying_cause(const struct ps_waits *waits, const struct incident *incident,
                                struct finding root);
