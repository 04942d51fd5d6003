/* ring_hops.h: whether a ring's hops must be simulated one by one. */
#pragma once

#include "sim/plan/plan.h"

/* True if the closed form gives the times that the hops would, and the ring is large enough to
 * need it. The plan's layout and least latency are set. */
bool ring_has_closed_form(const struct plan *plan);
