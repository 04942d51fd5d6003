/* draw.h: random trials. Each run first draws which kinds of fault, roles and lengths it uses at
 * all, so that mixes come up which an even draw over everything would almost never give. */
#pragma once

#include "sim/run/run.h"
#include "tools/psim/explore/trial.h"

enum { LIMITS_MAX = 6 };

/* The scales of the scenario, which draws are made to fit. */
struct dimensions {
    const struct scenario *scenario;
    int64_t steps;   /* A trainer's. */
    int64_t updates; /* A server's. */
    int64_t step_ns;
    int64_t latency_ns;
    /* Its finite timeouts and deadlines: trouble starts just before and after them. */
    int64_t limits_ns[LIMITS_MAX];
    size_t limit_count;
    int64_t first_number; /* No fault of the scenario has this or a later one in its name. */
};

/* `undisturbed` is a run of `scenario` as it is. */
struct dimensions dimensions_survey(const struct scenario *scenario, const struct run *undisturbed);

/* Depends on the scenario and `run` alone. Run 0 is the scenario as it is. */
struct trial trial_draw(const struct dimensions *dimensions, uint64_t run);
/* What trial_draw gives for a script, after run 0. */
struct trial trial_draw_for_script(const struct dimensions *dimensions, uint64_t run);
