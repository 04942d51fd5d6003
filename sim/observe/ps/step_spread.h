/* step_spread.h: how long trainers would wait for each other if they began every step together.
 * That is the most that uneven step times can cost them. */
#pragma once

#include <stdint.h>

enum { SPREAD_STEPS = 32 }; /* Trainers must be fewer steps apart than this. */

/* All zeros is empty. */
struct step_spread {
    double settled_ns;
    double settled_lead_ns;
    struct spread_step {
        uint32_t step;
        uint32_t count;
        int64_t longest_ns;
        int64_t second_ns;
        double total_ns;
    } open[SPREAD_STEPS];
};

void step_spread_add(struct step_spread *spread, uint32_t step, int64_t duration_ns);
double step_spread_ns(const struct step_spread *spread);
/* Of that: the waits for the last trainer of each step alone. */
double step_spread_lead_ns(const struct step_spread *spread);
