/* computation.h: one step's gradient, computed on the trainer or in a pipeline with its heter. */
#pragma once

#include "src/model/gradient.h"
#include "src/ps/trainer/exchange.h"

struct computation;
typedef void computation_done(struct computation *computation);

/* Set `trainer`, leave the rest zero, and use it for one step after another. */
struct computation {
    struct trainer *trainer;
    computation_done *then; /* NULL unless it is under way. */
    struct computation *next;
    struct pipeline *pipeline;
    struct gradient result; /* The owner releases its values. */
    int64_t unslowed_ns;
    uint32_t token; /* Of its work on the trainer; 0 if there is none. */
};

/* What a step is computed on. The computation takes its own references. */
struct parameters {
    struct payload *dense;
    struct payload *table; /* The sparse rows; may be the same payload. */
    uint32_t version;
};

static inline struct parameters parameters_pulled(const struct exchange *pull)
{
    return (struct parameters){pull->values, pull->values, pull->version};
}

void computation_start(struct computation *computation, uint32_t step, struct parameters parameters,
                       computation_done *then);
/* With heters, cancel the trainer's calls first. */
void computation_cancel(struct computation *computation);
void computation_work_done(struct trainer *trainer, uint32_t token, struct task *task);

/* The sparse ids that `count` steps from `first` on will use; NULL if there is no such table. */
struct payload *computation_ids(const struct trainer *trainer, uint32_t first, uint32_t count);

/* A pull of the dense values, and of the rows that those steps will use. */
struct pull computation_pull(const struct trainer *trainer, uint32_t first, uint32_t count);

/* For the pipeline. */
void computation_work(struct computation *computation, int64_t duration_ns, struct task *task);
void computation_finish(struct computation *computation, struct payload *values);
