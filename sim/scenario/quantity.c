#include "sim/scenario/quantity.h"

#include "src/base/duration.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>

static const double SIZE_LIMIT = 1e15;
static const char DIGITS[] = "0123456789";

bool refuse(struct text *why, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add_list(why, format, arguments);
    va_end(arguments);
    return false;
}

/* Whether `mark`, which is in `text`, could stand between thousands. */
static bool may_group(const char *text, const char *mark)
{
    return mark > text && mark - text <= 3 && text[0] != '0' && strspn(mark + 1, DIGITS) == 3;
}

/* Reads a number with a decimal point or comma, and sets `*unit` to what follows it. */
static bool parse_amount(const char *text, double *amount, const char **unit, struct text *why)
{
    char *copy = text_copy(text);
    char *comma = copy + strspn(copy, DIGITS);
    const bool has_comma = comma > copy && comma[0] == ',' && isdigit((unsigned char)comma[1]);
    const bool is_ambiguous = has_comma && may_group(copy, comma);
    if (has_comma) *comma = '.';
    char *end = NULL;
    *amount = strtod(copy, &end);
    const size_t length = (size_t)(end - copy);
    const bool is_decimal = length > 0 && strspn(copy, "0123456789.eE+-") >= length;
    free(copy);
    *unit = text + length + strspn(text + length, " \t");
    if (!is_decimal) return refuse(why, "'%.40s' is not a number", text);
    if (!isfinite(*amount)) return refuse(why, "'%.40s' is too large", text);
    return !is_ambiguous || refuse(why,
                                   "the comma in '%.40s' is ambiguous; write a decimal point, and "
                                   "nothing between thousands",
                                   text);
}

bool parse_number(const char *text, double *number, struct text *why)
{
    const char *rest = NULL;
    if (!parse_amount(text, number, &rest, why)) return false;
    return !*rest || refuse(why, "'%.40s' is not a number", text);
}

bool parse_count(const char *text, uint64_t *count, struct text *why)
{
    char digits[48] = "";
    if (strlen(text) >= sizeof digits)
        return refuse(why, "'%.40s...' is too long for a number", text);
    for (size_t from = 0, to = 0; text[from]; from++)
        if (text[from] != '_' || from == 0) digits[to++] = text[from];
    if (digits[0] && digits[strspn(digits, DIGITS)] == '\0') {
        errno = 0;
        *count = strtoull(digits, NULL, 10);
        return errno == 0 || refuse(why, "'%s' is too large", text);
    }
    const char *point = strchr(digits, '.');
    if (point && may_group(digits, point) && !strpbrk(point, "eE"))
        return refuse(why, "the point in '%s' is ambiguous; write nothing between thousands", text);
    double number = 0;
    if (!parse_number(digits, &number, why)) return false;
    if (number < 0 || number != floor(number))
        return refuse(why, "'%s' is not a whole number of 0 or more", text);
    if (number > 0x1p53) return refuse(why, "'%s' is too large", text);
    *count = (uint64_t)number;
    return true;
}

int64_t time_unit_ns(const char *unit)
{
    static const struct {
        int64_t ns;
        const char *names[7];
    } units[] = {
        {1, {"ns", "nanosecond", "nanoseconds"}},
        /* The micro sign and the Greek letter look alike, and have one capital. */
        {MICROSECOND,
         {"us", "\u00b5s", "\u03bcs", "\u039cs", "usec", "microsecond", "microseconds"}},
        {MILLISECOND, {"ms", "msec", "millisecond", "milliseconds"}},
        {SECOND, {"s", "sec", "secs", "second", "seconds"}},
        {60 * SECOND, {"min", "mins", "minute", "minutes"}},
        {HOUR, {"h", "hr", "hour", "hours"}},
        {24 * HOUR, {"d", "day", "days"}},
    };
    for (size_t n = 0; n < COUNT_OF(units[0].names); n++)
        for (size_t u = 0; u < COUNT_OF(units); u++)
            if (units[u].names[n] && text_equal(unit, units[u].names[n])) return units[u].ns;
    return 0;
}

bool parse_duration(const char *text, int64_t *ns, struct text *why)
{
    double amount = 0;
    const char *unit = NULL;
    if (!isdigit((unsigned char)text[0]) && !strchr("+-.", text[0]))
        return refuse(why, "'%.40s' is not a duration, such as 250ms or 2s", text);
    if (!parse_amount(text, &amount, &unit, why)) return false;
    if (amount < 0) return refuse(why, "the duration '%.40s' is negative", text);
    if (!*unit && amount > 0)
        return refuse(why, "the duration '%.40s' needs a unit, as in %gs or %gms", text, amount,
                      amount);
    const int64_t unit_ns = *unit ? time_unit_ns(unit) : 1;
    if (unit_ns == 0)
        return refuse(why, "'%.40s' is not a unit of time; use ns, us, ms, s, min, h or d", unit);
    if (amount * (double)unit_ns > (double)TIME_MAX)
        return refuse(why, "'%.40s' is over the limit of 100 years of simulated time", text);
    /* A double holds nanoseconds exactly for only 104 days. */
    const int64_t whole = strtoll(text, NULL, 10);
    *ns = (double)whole == amount ? whole * unit_ns : time_from_double(amount * (double)unit_ns);
    return true;
}

bool parse_limit(const char *text, int64_t *ns, struct text *why)
{
    *ns = NEVER;
    return text_equal(text, "never") || parse_duration(text, ns, why);
}

/* The bytes in "MB", "GiB", "Gbit" and so on, or 0. "b" is bits and "B" bytes. */
static double size_unit_bytes(const char *unit)
{
    static const char prefixes[] = "kmgt";
    const char *prefix = unit[0] ? strchr(prefixes, tolower((unsigned char)unit[0])) : NULL;
    const bool is_binary = prefix && tolower((unsigned char)unit[1]) == 'i';
    const char *base = unit + (prefix != NULL) + is_binary;
    double scale = 1;
    for (const char *p = prefixes; prefix && p <= prefix; p++) scale *= is_binary ? 1024 : 1000;
    if (strcmp(base, "b") == 0 || text_equal(base, "bit") || text_equal(base, "bits"))
        return scale / 8;
    return strcmp(base, "B") == 0 || text_equal(base, "byte") || text_equal(base, "bytes") ? scale
                                                                                           : 0;
}

static bool parse_bytes(const char *text, double *bytes, struct text *why)
{
    const char *unit = NULL;
    if (!parse_amount(text, bytes, &unit, why)) return false;
    if (*bytes < 0) return refuse(why, "'%.40s' is negative", text);
    if (*bytes == 0 && !*unit) return true;
    const double unit_bytes = size_unit_bytes(unit);
    if (unit_bytes == 0)
        return refuse(why, "'%.40s' needs a unit of size, such as B, kB, MB, GiB or Gbit", text);
    *bytes *= unit_bytes;
    return *bytes <= SIZE_LIMIT || refuse(why, "'%.40s' is over the limit of 1000 TB", text);
}

bool parse_size(const char *text, uint64_t *bytes, struct text *why)
{
    double amount = 0;
    if (!parse_bytes(text, &amount, why)) return false;
    *bytes = (uint64_t)ceil(amount);
    return true;
}

bool parse_rate(const char *text, double *rate, struct text *why)
{
    *rate = 0;
    if (text_equal(text, "unlimited")) return true;
    const size_t length = strlen(text);
    if (length < 3 ||
        (!text_equal(text + length - 2, "/s") && !text_equal(text + length - 2, "ps")))
        return refuse(why, "'%.40s' is not a rate, such as 10Gbit/s, 1.25GB/s or unlimited", text);
    char *size = text_copy_part(text, length - 2);
    const bool parsed = parse_bytes(text_trim(size), rate, why);
    free(size);
    return parsed && (*rate >= 1 || refuse(why, "'%.40s' is less than a byte a second", text));
}

bool parse_word(const char *text, const char *const *words, int *index, struct text *why)
{
    for (*index = 0; words[*index]; ++*index)
        if (text_equal(text, words[*index])) return true;
    struct nearest nearest = {.wrong = text};
    text_add(why, "'%.40s' is not one of", text);
    for (size_t i = 0; words[i]; i++) {
        text_add(why, "%s %s", i > 0 ? "," : "", words[i]);
        nearest_offer(&nearest, words[i]);
    }
    if (nearest.best) text_add(why, "; did you mean '%s'?", nearest.best);
    return false;
}
