/* quantity.h: numbers, durations, sizes and rates as people write them. Like every parser of a
 * scenario's values, these return false and add the cause to `why`. */
#pragma once

#include "sim/text/text.h"

/* Adds to `why` and returns false. */
PRINTF_LIKE(2, 3) bool refuse(struct text *why, const char *format, ...);

bool parse_number(const char *text, double *number, struct text *why);
/* A whole number; "1e6" and "1_000_000" will do. */
bool parse_count(const char *text, uint64_t *count, struct text *why);
bool parse_duration(const char *text, int64_t *ns, struct text *why);
/* A duration or "never". */
bool parse_limit(const char *text, int64_t *ns, struct text *why);
bool parse_size(const char *text, uint64_t *bytes, struct text *why);
/* Bytes a second; 0 for "unlimited". */
bool parse_rate(const char *text, double *rate, struct text *why);
/* `words` ends with NULL. */
bool parse_word(const char *text, const char *const *words, int *index, struct text *why);

/* The nanoseconds in "ms", "seconds" and so on; 0 if it is no unit of time. */
int64_t time_unit_ns(const char *unit);
