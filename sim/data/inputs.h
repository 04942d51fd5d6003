/* inputs.h: the data that scenarios name, loaded once and shared by any number of runs. */
#pragma once

#include "sim/scenario/scenario.h"

#include <jansson.h>

struct corpus {
    struct dataset train;
    struct dataset test; /* No rows without a test file. */
    uint64_t train_hash; /* Of the files' bytes. */
    uint64_t test_hash;
    json_t *description; /* The summary's "data": what was read and how. It names no path. */
};

struct inputs *inputs_create(void);
void inputs_destroy(struct inputs *inputs);

/* The scenario's rows, labelled for its model. NULL after an error. Valid until the next call,
 * which costs nothing if it asks for the same rows. */
const struct corpus *inputs_corpus(struct inputs *inputs, const struct scenario *scenario,
                                   struct problems *problems);

/* Loads the file of a trace(...) written at `place`. NULL after an error. Valid as long as
 * `inputs`. */
const struct trace *inputs_trace(struct inputs *inputs, const struct distribution *distribution,
                                 struct place place, struct problems *problems);
