/* numeral.h: numbers in data files, with a decimal point or comma and marks between thousands. */
#pragma once

#include "sim/scenario/scenario.h"

/* What one file has shown of how it writes numbers. Only "1,234" and "1.234" depend on it. */
struct notation {
    enum decimal_mark stated;
    bool has_semicolons; /* Between columns, which goes with decimal commas. */
    bool has_points;     /* It holds a number that can only have a decimal point. */
    bool has_commas;
    bool has_thousands; /* Under a stated mark, the other one was taken to mark thousands. */
    char assumed;       /* The mark that was taken as decimal in an ambiguous number, or 0. */
};

enum numeral_status { NUMERAL_READ, NUMERAL_NONE, NUMERAL_AMBIGUOUS, NUMERAL_MIXED };

/* The value is finite or infinite, and rounded as strtod rounds. */
enum numeral_status numeral_read(const char *text, struct notation *notation, double *value);

/* Whether it is a number in some notation. `notation` learns what the number proves. */
bool numeral_survey(const char *text, struct notation *notation);

/* Whether it is empty, or "NA", "?" and the like. */
bool numeral_is_missing(const char *text);

/* Why numeral_read gave no number, or none that fits a float, in a new string. */
char *numeral_complaint(const char *text, enum numeral_status status);
