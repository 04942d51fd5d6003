/* explain.h: a summary in words. It reads the JSON alone, so a record's summary serves as well as a
 * fresh one. Each function adds whole lines, and nothing if there is nothing to say. */
#pragma once

#include "sim/result/json.h"

/* What went wrong and why: a heading, and the chain of waits under it. */
void explain_diagnosis(struct text *text, const json_t *summary);

/* The outcome, the data, the loss, the timing and the bottleneck. */
void explain_results(struct text *text, const json_t *summary);

/* Violations and warnings. */
void explain_violations(struct text *text, const json_t *summary);

/* Those that the scenario states, and any others that failed. */
void explain_expectations(struct text *text, const json_t *summary);

/* One expectation, with no line end: "loss = < 0.45, found 0.51". */
void explain_expectation(struct text *text, const json_t *expectation);
