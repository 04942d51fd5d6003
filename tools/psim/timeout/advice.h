/* advice.h: from the waits that were measured to an answer. */
#pragma once

#include "tools/psim/timeout/variants.h"
#include "tools/psim/timeout/waits.h"

struct inquiry {
    double rate; /* False alarms per step. */
    struct trace_survey traces;
    struct waits waits;
};

/* How many of the longest waits in `steps` an answer can need. */
size_t advice_waits_needed(double rate, uint64_t steps);

/* Adds what the user should know about how the scenario was read. */
void advice_add_scenario_notes(json_t *notes, const struct scenario *scenario,
                               const struct trace_survey *traces);

/* Puts the findings into `answer`, whose "notes" it may add to. Returns the timeout that they point
 * to: the one that meets the rate, or else the best that they support. Needs a step at least. */
int64_t advice_add_findings(json_t *answer, const struct inquiry *inquiry);

/* advice_text.c. The whole answer, for people. */
void advice_explain(struct text *text, const json_t *answer);
