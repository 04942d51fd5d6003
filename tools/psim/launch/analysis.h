/* analysis.h: gives a watched job's observations to the observer that a simulation has, with the
 * checks that fit the job, and so to the same result and record. */
#pragma once

#include "sim/result/result.h"
#include "tools/psim/launch/twin.h"

/* Opens the record, on the first pod. Destroy it even after an error. */
struct analysis *analysis_create(const struct launch *launch, struct problems *problems);
void analysis_destroy(struct analysis *analysis);

/* Takes over its payload. */
void analysis_take(struct analysis *analysis, const struct observation *observation);

/* Unless the stream `is_whole`, nothing is diagnosed. */
struct result *analysis_conclude(struct analysis *analysis, struct verdict verdict, bool is_whole);
/* Closes the record. */
void analysis_record(struct analysis *analysis, const struct result *result,
                     struct problems *problems);

struct twin *analysis_twin(struct analysis *analysis);
