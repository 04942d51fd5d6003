/* ring_hops.h: whether a ring's hops must be simulated one by one. */
#pragma once

#include "sim/plan/plan.h"

/* True if the closed form gives the times that the hops would, and the ring is large enough to
 * need it. The plan's layout and least latency are set. */
enum ring_form ring_form_choose(const struct plan *plan);

/* Names what keeps a large ring from its closed form. */
void ring_warn_of_hops(const struct plan *plan, struct problems *problems);
