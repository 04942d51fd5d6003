/* ps_result.h: what a run of psim's own servers, trainers and heters adds to its result. */
#pragma once

#include "sim/data/corpus.h"
#include "sim/observe/ps/ps_checks.h"
#include "sim/result/result_builder.h"

struct ps_run {
    const struct ps_checks *checks;
    const struct scenario *scenario;
    const struct corpus *corpus; /* NULL if the model is none. */
    bool wants_loss;
};

void result_add_training(struct result *result, const struct ps_run *run);

/* bottleneck.c, warnings.c */
void result_add_costs(struct result *result, const struct ps_run *run);
void result_add_warnings(struct result *result, const struct ps_run *run);
