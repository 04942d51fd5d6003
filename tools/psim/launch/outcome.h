/* outcome.h: the summary of a launch, as JSON and in words. */
#pragma once

#include "tools/psim/launch/supervisor.h"

/* What [expect] may name. Ends with NULL. */
extern const char *const LAUNCH_SUMMARY_PATHS[];

/* With the expectations judged. */
json_t *outcome_summarize(const struct launch *launch, const struct launch_end *launch_end);

/* The children's status, unless expectations were stated or one has failed. */
int outcome_exit_status(const json_t *summary);

/* In a new string. */
char *outcome_explain(const json_t *summary);
