#include "src/node/verdict.h"

#include "src/base/memory.h"

const char *const OUTCOME_NAMES[] = {[OUTCOME_OPEN] = "running",
                                     [OUTCOME_COMPLETED] = "completed",
                                     [OUTCOME_ABORTED] = "aborted",
                                     [OUTCOME_HUNG] = "hung",
                                     [OUTCOME_DIVERGED] = "diverged",
                                     [OUTCOME_STOPPED] = "stopped",
                                     NULL};
ASSERT_ROWS(OUTCOME_NAMES, OUTCOMES + 1);
