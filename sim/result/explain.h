/* explain.h: a result in words. One that was read from a record serves as well as a
 * fresh one. Each function adds whole lines, and nothing if there is nothing to say. */
#pragma once

#include "sim/result/result.h"

/* What went wrong and why: a heading, and the chain of waits under it. */
void explain_diagnosis(struct text *text, const struct result *result);

/* The parts of those for a collective job. */
void explain_ranks(struct text *text, const struct result *result);
void explain_straggler(struct text *text, const struct result *result);
/* And for one that was read from files. */
void explain_files(struct text *text, const struct result *result);
void explain_quotes(struct text *text, const struct result *result);

/* The outcome, the data, the loss, the timing and the bottleneck. */
void explain_results(struct text *text, const struct result *result);

/* Violations and warnings. */
void explain_violations(struct text *text, const struct result *result);

/* Those that the scenario states, and any others that failed. */
void explain_expectations(struct text *text, const struct result *result);

/* One expectation, with no line end: "loss = < 0.45, found 0.51". */
void explain_expectation(struct text *text, const struct expectation *expectation);
/* Where the link's fault strikes whole racks: " on all of rack:3". */
void explain_rack(struct text *text, const struct diagnosis_link *link);
