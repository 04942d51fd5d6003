/* text.h: strings: building them, tidying them, and finding the word that was meant. */
#pragma once

#include "src/base/memory.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* A growing string. All zeros is empty; `items` ends in NUL after any append. */
struct text {
    char *items;
    size_t count;
    size_t capacity;
};

PRINTF_LIKE(2, 3) void text_add(struct text *text, const char *format, ...);
PRINTF_LIKE(2, 0) void text_add_list(struct text *text, const char *format, va_list arguments);
/* Hands the string, never NULL, to the caller and empties `text`. */
char *text_take(struct text *text);

PRINTF_LIKE(1, 2) char *text_format(const char *format, ...);
char *text_copy(const char *string);
char *text_copy_part(const char *string, size_t length);

/* These work in place and return the start of what is left. */
char *text_trim(char *string);
char *text_unquote(char *string);
char *text_lower(char *string);

/* Inside quotes, single or double, a quote is written twice. NULL unless `opening` is a quote that
 * is closed. */
char *text_closing_quote(char *opening);
void text_add_quoted(struct text *text, const char *string);

/* Cuts the next piece off `*rest` at a `separator` outside quotes and brackets, and trims it.
 * `*rest` becomes NULL after the last piece. */
char *text_split(char **rest, char separator);

/* Ignoring case. */
bool text_equal(const char *a, const char *b);
/* Ignoring the case of accented letters too, and taking a space, _ and - as the same. */
bool text_alike(const char *a, const char *b);

/* Finds the nearest of many spellings: set `wrong`, offer each, and read `best`. */
struct nearest {
    const char *wrong;
    const char *best; /* NULL if none is near. */
    size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);

/* A short string by value, for use inside one expression. */
struct label {
    char text[40];
};

struct label label_count(uint64_t count);

/* "4.2%", "37%", "99.6%". */
struct label label_share(double share);
/* In the unit that suits it: "250us", "2.432s", "3h". */
struct label label_duration(int64_t ns);
/* For several durations on one line: the unit that suits the longest, and any in that unit. */
int64_t duration_unit(int64_t longest_ns);
struct label label_duration_in(int64_t ns, int64_t unit_ns);

/* Like label_duration, with every digit that is needed to read it back. */
struct label label_exact_duration(int64_t ns);
/* Seconds since the start of a run, to the millisecond or finer: "0.421s". */
struct label label_time(int64_t ns);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
