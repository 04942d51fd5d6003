/* coverage.h: what an exploration has been through, as JSON and in words. */
#pragma once

#include "tools/psim/explore/explorer.h"

/* All zeros is empty. */
struct coverage {
    uint64_t runs;
    uint64_t outcomes[OUTCOMES];
    uint64_t fired[FAULT_KINDS];
    uint64_t runs_with[REACTIONS];
};

void coverage_add(struct coverage *coverage, const struct trial_result *tried);

/* Puts "runs", "outcomes", "faults" and "runs_with" in `report`. */
void coverage_put(const struct coverage *coverage, json_t *report);
void coverage_explain(struct text *text, const json_t *report);
