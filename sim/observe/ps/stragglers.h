/* stragglers.h: whether uneven steps are the doing of some trainers, or of chance. */
#pragma once

#include "sim/observe/ps/cost_ledger.h"

/* What a slow fault has added is left out of all times. */
struct stragglers {
    uint32_t slowest;
    uint32_t count;   /* That are about as slow. */
    double usual_ns;  /* The mean step of the others. */
    double excess_ns; /* What their own steps have taken beyond that. */
    /* To mend them would gain more than to take the chance out of all steps. */
    bool are_the_reason;
};

struct stragglers stragglers_find(const struct cost_ledger *ledger);
