/* findings.h: what `psim why` has measured, as text and as JSON. */
#pragma once

#include "sim/result/result.h"
#include "tools/psim/why/experiment.h"

struct findings {
    const struct experiment *experiment;
    const struct scenario *scenario;
    const struct result *as_given;
    const struct measurement *each; /* Per removal. */
    struct causes causes;
};

json_t *findings_to_json(const struct findings *findings);
void findings_explain(const struct findings *findings, struct text *text);
