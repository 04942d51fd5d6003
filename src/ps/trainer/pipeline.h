/* pipeline.h: a step shared with a heter. The trainer gathers one micro-batch while the heter runs
 * the dense part of the one before, forward and backward. */
#pragma once

#include "src/ps/trainer/computation.h"

/* `duration_ns` is the trainer's part of the whole step. Ends in computation_finish. */
void pipeline_start(struct computation *computation, struct parameters parameters,
                    int64_t duration_ns);
void pipeline_work_done(struct pipeline *pipeline);
void pipeline_destroy(struct pipeline *pipeline);
