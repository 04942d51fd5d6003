#include "sim/text/text.h"

#include "sim/text/encoding.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

void text_add_list(struct text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    VECTOR_RESERVE(*text, text->count + 64);
    const size_t room = text->capacity - text->count;
    const int length = vsnprintf(text->items + text->count, room, format, arguments);
    ASSERT(length >= 0);
    if ((size_t)length >= room) {
        VECTOR_RESERVE(*text, text->count + (size_t)length + 1);
        vsnprintf(text->items + text->count, (size_t)length + 1, format, again);
    }
    va_end(again);
    text->count += (size_t)length;
}

void text_add(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
}

char *text_take(struct text *text)
{
    char *string = text->items ? text->items : text_copy("");
    *text = (struct text){0};
    return string;
}

char *text_format(const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    return text.items;
}

char *text_copy_part(const char *string, size_t length)
{
    char *copy = strndup(string, length);
    if (!copy) fatal_environment("out of memory");
    return copy;
}

char *text_copy(const char *string)
{
    return memory_copy(string, strlen(string) + 1, 1);
}

char *text_trim(char *string)
{
    while (isspace((unsigned char)*string)) string++;
    size_t length = strlen(string);
    while (length > 0 && isspace((unsigned char)string[length - 1])) length--;
    string[length] = '\0';
    return string;
}

char *text_closing_quote(char *opening)
{
    const char quote = *opening;
    char *closing = quote == '"' || quote == '\'' ? strchr(opening + 1, quote) : NULL;
    while (closing && closing[1] == quote) closing = strchr(closing + 2, quote);
    return closing;
}

/* The quotes that word processors put. */
static char *unquote_curly(char *string)
{
    enum { QUOTE_BYTES = 3 };
    static const char quotes[] = "\u201c\u201d\u201e\u2018\u2019";
    const size_t length = strlen(string);
    if (length < 2 * QUOTE_BYTES) return string;
    char *last = string + length - QUOTE_BYTES;
    if (string[0] != quotes[0] || last[0] != quotes[0] ||
        !memmem(quotes, sizeof quotes, string, QUOTE_BYTES) || !strstr(quotes, last))
        return string;
    *last = '\0';
    return string + QUOTE_BYTES;
}

char *text_unquote(char *string)
{
    const char quote = *string;
    const char *closing = text_closing_quote(string);
    if (!closing || closing[1]) return unquote_curly(string);
    char *to = string;
    for (const char *from = string + 1; from < closing; from += 1 + (*from == quote)) *to++ = *from;
    *to = '\0';
    return string;
}

void text_add_quoted(struct text *text, const char *string)
{
    const char quote = strchr(string, '"') ? '\'' : '"';
    text_add(text, "%c", quote);
    for (const char *c = string; *c; c++) {
        if (*c == quote) text_add(text, "%c", quote);
        text_add(text, "%c", *c);
    }
    text_add(text, "%c", quote);
}

char *text_lower(char *string)
{
    for (char *c = string; *c; c++) *c = (char)tolower((unsigned char)*c);
    return string;
}

char *text_split(char **rest, char separator)
{
    char *start = *rest;
    int depth = 0;
    *rest = NULL;
    for (char *c = start; *c; c++) {
        const bool starts_word = c == start || !isalnum((unsigned char)c[-1]);
        char *closing = starts_word ? text_closing_quote(c) : NULL;
        if (closing) c = closing;
        depth += (*c == '(') - (*c == ')');
        if (*c != separator || depth > 0) continue;
        *c = '\0';
        *rest = c + 1;
        break;
    }
    return text_trim(start);
}

bool text_equal(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0;
}

static char *folded(const char *string)
{
    char *copy = encoding_fold(string);
    for (char *c = copy; (c = strpbrk(c, " -"));) *c = '_';
    return copy;
}

bool text_alike(const char *a, const char *b)
{
    char *first = folded(a);
    char *second = folded(b);
    const bool is_alike = strcmp(first, second) == 0;
    free(first);
    free(second);
    return is_alike;
}

enum { WORD_MAX = 64 };

/* Insertions, deletions, changes and swaps of neighbours each count one. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[WORD_MAX + 1][WORD_MAX + 1];
    for (size_t i = 0; i <= a_length; i++)
        for (size_t j = 0; j <= b_length; j++) {
            cost[i][j] = MAX(i, j);
            if (i == 0 || j == 0) continue;
            const bool same = tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]);
            cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + !same);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[a_length][b_length];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    const size_t wrong_length = strlen(nearest->wrong);
    const size_t length = strlen(candidate);
    if (wrong_length > WORD_MAX || length > WORD_MAX) return;
    const size_t distance = edit_distance(nearest->wrong, wrong_length, candidate, length);
    const bool is_part = MIN(wrong_length, length) >= 3 &&
                         (strstr(candidate, nearest->wrong) || strstr(nearest->wrong, candidate));
    if (distance > MAX(2, MAX(wrong_length, length) / 3) && !is_part) return;
    if (nearest->best && distance >= nearest->distance) return;
    nearest->best = candidate;
    nearest->distance = distance;
}

static const struct {
    int64_t ns;
    int64_t shown_from_ns;
    const char *name;
} UNITS[] = {{HOUR, 2 * HOUR, "h"},
             {60 * SECOND, 600 * SECOND, "min"},
             {SECOND, SECOND, "s"},
             {MILLISECOND, MILLISECOND, "ms"},
             {MICROSECOND, MICROSECOND, "us"},
             {1, 0, "ns"}};

struct label label_count(uint64_t count)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%" PRIu64, count);
    return label;
}

struct label label_share(double share)
{
    struct label label;
    const bool is_near_an_end = (share > 0 && share < 0.0995) || (share > 0.99 && share < 0.9995);
    snprintf(label.text, sizeof label.text, "%.*f%%", is_near_an_end, 100 * share);
    return label;
}

static int64_t natural_unit(int64_t longest_ns)
{
    size_t unit = 0;
    while (MAX(0, longest_ns) < UNITS[unit].shown_from_ns) unit++;
    return UNITS[unit].ns;
}

/* Fractions of a minute are hard to read. */
int64_t duration_unit(int64_t longest_ns)
{
    const int64_t unit_ns = natural_unit(longest_ns);
    return unit_ns == 60 * SECOND ? SECOND : unit_ns;
}

struct label label_duration_in(int64_t ns, int64_t unit_ns)
{
    size_t unit = 0;
    while (UNITS[unit].ns > unit_ns) unit++;
    const double amount = (double)ns / (double)UNITS[unit].ns;
    struct label label;
    /* %g would turn to an exponent outside these. */
    if (ns != 0 && fabs(amount) < 1e-4)
        snprintf(label.text, sizeof label.text, "<0.0001%s", UNITS[unit].name);
    else
        snprintf(label.text, sizeof label.text, fabs(amount) < 1000 ? "%.4g%s" : "%.0f%s", amount,
                 UNITS[unit].name);
    return label;
}

struct label label_duration(int64_t ns)
{
    if (ns == NEVER || ns <= 0) return label_exact_duration(MAX(ns, 0));
    return label_duration_in(ns, natural_unit(ns));
}

struct label label_exact_duration(int64_t ns)
{
    if (ns == NEVER) return (struct label){"never"};
    if (ns == 0) return (struct label){"0s"};
    size_t unit = 0;
    while (ns % UNITS[unit].ns != 0) unit++;
    struct label label;
    snprintf(label.text, sizeof label.text, "%" PRId64 "%s", ns / UNITS[unit].ns, UNITS[unit].name);
    return label;
}

struct label label_time(int64_t ns)
{
    if (ns < 10 * MILLISECOND || ns >= 2 * HOUR) return label_duration(ns);
    struct label label;
    snprintf(label.text, sizeof label.text, "%.3fs", time_seconds(ns));
    return label;
}
