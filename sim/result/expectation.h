/* expectation.h: the [expect] section: claims about the summary, by path.
 *
 * A path is keys joined by dots. Within a list, a step of the path is a place counted from 0,
 * `last`, or an item's "name" or "node". A list as a whole compares by its length. */
#pragma once

#include "sim/scenario/scenario.h"

#include <jansson.h>

/* What a run's summary can hold, with * for a step into a list. Ends with NULL. */
extern const char *const RUN_SUMMARY_PATHS[];

/* Reports unknown paths and claims that make no sense. `paths` is NULL for RUN_SUMMARY_PATHS. */
void expectations_check(const struct scenario *scenario, const char *const *paths,
                        struct problems *problems);

/* Whether `key` is one of `paths`. If not, it says so in `why`, with the nearest. */
bool summary_path_check(const char *key, const char *const *paths, struct text *why);

/* NULL if there is nothing at `path`. */
json_t *summary_find(const json_t *summary, const char *path);

/* {"key", "expected", "found", "held"} for one claim. */
json_t *expectation_judge(const json_t *summary, const char *path, const char *claim);
/* The same from parts, for claims that are not about one path. Takes over `found`. */
json_t *expectation_result(const char *key, const char *claim, json_t *found, bool held);
