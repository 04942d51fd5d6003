#include "sim/data/numeral.h"

#include <math.h>
#include <string.h>

enum { NUMERAL_BYTES_MAX = 400 };

struct numeral {
    double value;      /* With `mark` as the decimal mark. */
    char mark;         /* '.', ',' or 0. */
    bool is_ambiguous; /* The mark could as well stand between thousands. */
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static size_t skip_digits(const char **text)
{
    const char *start = *text;
    while (is_digit(**text)) ++*text;
    return (size_t)(*text - start);
}

static bool convert(const char *text, struct numeral *numeral)
{
    char copy[NUMERAL_BYTES_MAX];
    if (numeral->mark == ',') {
        if (!memccpy(copy, text, '\0', sizeof copy)) return false;
        copy[strcspn(copy, ",")] = '.';
        text = copy;
    }
    numeral->value = strtod(text, NULL);
    return true;
}

static bool scan_plain(const char *text, struct numeral *numeral)
{

    const char *c = text + (*text == '-' || *text == '+');
    const bool starts_with_zero = *c == '0';

    const size_t whole = skip_digits(&c);
    numeral->mark = '\0';
    if (*c == '.' || (*c == ',' && is_digit(c[1]))) numeral->mark = *c++;
    const size_t fraction = skip_digits(&c);
    if (whole + fraction == 0) return false;
    numeral->is_ambiguous = fraction == 3 && whole >= 1 && whole <= 3 && !starts_with_zero && !*c;
    if (*c == 'e' || *c == 'E') {
        c += 1 + (c[1] == '-' || c[1] == '+');
        if (skip_digits(&c) == 0) return false;
    }
    return !*c && convert(text, numeral);
}

/* "1,234.5", "1.234.567", "1 234,5" or "1'234". */
static bool scan_grouped(const char *text, struct numeral *numeral)
{
    static const char digits[] = "0123456789";
    const size_t sign = *text == '-' || *text == '+';
    size_t length = sign + strspn(text + sign, digits);
    const char *rest = text + length;
    const char group = *rest;
    if (length == sign || length > sign + 3 || text[sign] == '0' || !group ||
        !strchr(",.' ", group) || strlen(text) >= NUMERAL_BYTES_MAX)
        return false;
    char plain[NUMERAL_BYTES_MAX];
    memcpy(plain, text, length);
    for (; *rest == group && strspn(rest + 1, digits) == 3; rest += 4, length += 3)
        memcpy(plain + length, rest + 1, 3);
    if (*rest == group || (*rest && *rest != '.' && *rest != ',')) return false;
    memcpy(plain + length, rest, strlen(rest) + 1);
    if (!scan_plain(plain, numeral)) return false;
    if (group == ',' || group == '.') numeral->mark = group == ',' ? '.' : ',';
    return true;
}

static bool scan(const char *text, struct notation *notation, struct numeral *numeral)
{
    if (!scan_plain(text, numeral) && !scan_grouped(text, numeral)) return false;
    notation->has_points |= numeral->mark == '.' && !numeral->is_ambiguous;
    notation->has_commas |= numeral->mark == ',' && !numeral->is_ambiguous;
    return true;
}

bool numeral_survey(const char *text, struct notation *notation)
{
    struct numeral numeral;
    return scan(text, notation, &numeral);
}

enum numeral_status numeral_read(const char *text, struct notation *notation, double *value)
{
    struct numeral numeral;
    if (!scan(text, notation, &numeral)) return NUMERAL_NONE;
    *value = numeral.value;
    if (notation->stated != DECIMAL_DETECTED) {
        const char stated = notation->stated == DECIMAL_COMMA ? ',' : '.';
        if (!numeral.mark || numeral.mark == stated) return NUMERAL_READ;
        if (numeral.is_ambiguous) *value = round(*value * 1000);
        notation->has_thousands |= numeral.is_ambiguous;
        const bool is_also_decimal = stated == ',' ? notation->has_points : notation->has_commas;
        return notation->has_thousands && is_also_decimal ? NUMERAL_MIXED : NUMERAL_READ;
    }
    if (numeral.is_ambiguous) {
        if (numeral.mark == ',' && !notation->has_commas && !notation->has_semicolons)
            return NUMERAL_AMBIGUOUS;
        if (notation->assumed && notation->assumed != numeral.mark) return NUMERAL_AMBIGUOUS;
        notation->assumed = numeral.mark;
    }
    const bool is_contradicted = (notation->assumed == '.' && notation->has_commas) ||
                                 (notation->assumed == ',' && notation->has_points);
    return is_contradicted && numeral.mark ? NUMERAL_AMBIGUOUS : NUMERAL_READ;
}

bool numeral_is_missing(const char *text)
{
    static const char *const words[] = {"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "\\n"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (text_equal(text, words[i])) return true;
    return false;
}

char *numeral_complaint(const char *text, enum numeral_status status)
{
    if (status == NUMERAL_READ) return text_format("'%.40s' is too large", text);
    if (status == NUMERAL_AMBIGUOUS)
        return text_format("at '%.40s' it is ambiguous which of point and comma marks decimals and "
                           "which thousands; set [data] decimal = point or comma",
                           text);
    if (status == NUMERAL_MIXED)
        return text_format("at '%.40s' it is ambiguous what the mark means: the file has decimals "
                           "after it, but by [data] decimal it marks thousands",
                           text);
    if (!*text) return text_copy("the value is missing");
    return text_format(numeral_is_missing(text) ? "the value is missing ('%.40s')"
                                                : "'%.40s' is not a number",
                       text);
}
