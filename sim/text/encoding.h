/* encoding.h: from the bytes that editors and spreadsheets save to UTF-8. */
#pragma once

#include "sim/text/text.h"

#include <iconv.h>

/* What a file that starts so is, if it is known not to be text: "a Parquet file". Or NULL. */
const char *encoding_foreign_format(const char *start, size_t size);

/* iconv's name for the UTF-16 or UTF-32 of a file that starts so, or NULL if it is neither. */
const char *encoding_wide(const char *start, size_t size);

bool encoding_is_ascii(const char *bytes, size_t size);

/* Sets `tidy` to `line` in UTF-8. What is not UTF-8 is taken as Windows-1252, and so Latin-1.
 * Invisible marks go, and look-alikes of the space and the minus sign become those. */
void encoding_tidy_line(iconv_t from_windows, const char *line, struct text *tidy);

/* In place: each byte that is no part of a UTF-8 character, as where one was cut, becomes '?'. */
char *encoding_mend(char *string);

/* For comparing names, in a new string: letters become small, and accents that macOS keeps apart
 * join their letters. */
char *encoding_fold(const char *string);
