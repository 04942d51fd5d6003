/* inputs.h: the data that scenarios name, loaded once and shared by any number of runs. */
#pragma once

#include "sim/data/corpus.h"
#include "sim/data/outages.h"
#include "sim/data/trace_file.h"

struct inputs *inputs_create(void);
void inputs_destroy(struct inputs *inputs);

/* The scenario's rows, labelled for its model. NULL after an error. Valid until a call that asks
 * for other rows; one that asks for the same costs nothing. */
const struct corpus *inputs_corpus(struct inputs *inputs, const struct scenario *scenario,
                                   struct problems *problems);

/* Loads the file of a trace(...) written at `place`. NULL after an error. Valid as long as
 * `inputs`. */
const struct trace_file *inputs_trace(struct inputs *inputs,
                                      const struct distribution *distribution,
                                      enum decimal_mark decimal, struct place place,
                                      struct problems *problems);

/* The same for a fault's history. */
const struct outages *inputs_outages(struct inputs *inputs, const struct fault *fault,
                                     enum decimal_mark decimal, struct place place,
                                     struct problems *problems);
