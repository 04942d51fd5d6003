/* expectation.h: one line of [expect]: a claim about the value at a path of the result. A list as a
 * whole compares by its length. */
#pragma once

#include "sim/result/result.h"

/* For struct scenario_context. The first is for a run's result, the second for another table. */
void expectation_check(const struct scenario *scenario, const struct entry *entry,
                       struct text *why);
void expectation_check_against(const struct field *fields, const struct scenario *scenario,
                               const struct entry *entry, struct text *why);

/* The number that a claim is compared with, or NaN. */
double expectation_figure(struct value result, const char *path);

struct expectation expectation_judge(struct value result, const char *path, const char *claim);

/* The same from parts, for claims that are not about one path. Takes over `found`. */
struct expectation expectation_make(const char *key, const char *claim, json_t *found, bool held);
