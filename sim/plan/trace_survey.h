/* trace_survey.h: how well the measured times of a scenario fit its cluster. */
#pragma once

#include "sim/plan/plan.h"

/* What a scenario's traces can tell. All zeros if it has none. */
struct trace_survey {
    char *file;          /* The one with the fewest steps. */
    uint64_t steps;      /* Its steps; no replay adds to what they show. */
    uint64_t most_steps; /* Of any. */
    uint32_t workers;    /* If all trainers replay one trace: how many workers it has. */
};

struct trace_survey trace_survey_make(const struct plan *plan);

/* Such a trace says how long a step took, and not how far apart the trainers arrived. */
static inline bool trace_has_whole_steps(const struct trace_survey *survey)
{
    return survey->workers == 1;
}

/* A warning if the trace has more or fewer workers than the job, in a new string; or NULL. */
char *trace_survey_misfit(const struct trace_survey *survey, uint32_t trainers);
