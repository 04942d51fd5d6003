/* narrowing.h: a model cut down to the columns that a batch of sparse rows uses, so that a pass
 * costs what the rows hold and not what they could. Sums keep their order, and so their bits. */
#pragma once

#include "src/model/gradient.h"

struct narrowing {
    struct model model;
    struct payload *activations; /* With the narrow model's parameters. */
    uint64_t *columns;           /* One for each of its inputs, ascending. */
};

/* Only psim's own models are known to begin with a weight for each input. */
bool narrowing_applies(const struct model *model, const struct dataset *data);
/* The most inputs that the model has in a pass over so many rows. */
uint32_t narrowing_most_inputs(const struct model *model, const struct dataset *data,
                               uint32_t rows);

struct narrowing narrowing_create(const struct model *model, struct batch batch,
                                  const float *parameters);
/* Writes the narrow model's gradient into the whole one's, which starts as zeros. */
void narrowing_widen(const struct narrowing *narrowing, const struct model *model,
                     const float *narrow, float *whole);
void narrowing_free(struct narrowing *narrowing);
