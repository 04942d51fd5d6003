/* junit.h: the results of `psim test` as the XML that CI systems read. */
#pragma once

#include "sim/fields/json.h"
#include "sim/text/problems.h"

/* Writes a report of an error at once, for the case that the run dies. NULL, with an error, if
 * it cannot be written or holds something other than such a report, which may be a scenario or its
 * data. */
FILE *junit_open(const char *path, struct problems *problems);

/* `report` is what --json prints, with "seconds" in each scenario. Closes the file, and returns
 * false with errno set if not all of it was written. */
bool junit_write(FILE *file, const json_t *report);
