/* gradient.h: a gradient in the three stages that a trainer and a heter can share, and the loss.
 * These functions only read their arguments, so they may run on a worker thread. */
#pragma once

#include "src/model/dataset.h"
#include "src/model/model.h"

struct batch {
    const struct dataset *data;
    const uint32_t *rows;
    uint32_t count;
};

/* The sparse ids that the batch uses; NULL if the model has no sparse table. */
struct payload *gradient_ids(const struct model *model, struct batch batch);

/* Inputs and labels. Rows missing from `table` have their initial values. `parameters`, unless
 * NULL, is packed in too. */
struct payload *gradient_gather(const struct model *model, struct batch batch,
                                const struct payload *table, const struct payload *parameters);

/* The dense part, forward and backward: the gradient of the parameters, and of the inputs if the
 * model has a sparse table. */
struct payload *gradient_dense(const struct model *model, const float *parameters,
                               const struct payload *activations);

/* Turns the inputs' gradient into that of the sparse rows. Takes over `dense`. */
struct payload *gradient_scatter(const struct model *model, struct batch batch,
                                 struct payload *dense);

/* All three stages at once. */
struct payload *gradient_compute(const struct model *model, struct batch batch,
                                 const float *parameters, const struct payload *table);

struct score {
    double loss;
    double accuracy; /* NaN if the model predicts no classes. */
};

/* Over at most `most` rows, evenly spaced. */
struct score model_score(const struct model *model, const struct payload *parameters,
                         const struct dataset *data, uint32_t most);
