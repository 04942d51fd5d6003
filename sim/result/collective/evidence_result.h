/* evidence_result.h: what a result owes to the files that it was read from. */
#pragma once

#include "sim/evidence/evidence.h"
#include "sim/result/collective/collective_result.h"

/* After result_add_collectives. Adds quotes and advice, and takes out what no file can tell. */
void result_add_evidence(struct result *result, const struct evidence *evidence,
                         const struct collective_checks *checks);
