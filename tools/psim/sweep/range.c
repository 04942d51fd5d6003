#include "tools/psim/sweep/range.h"

#include "sim/scenario/quantity.h"
#include "src/base/fatal.h"

#include <math.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

/* Three groups for the number, and one for its unit. */
#define AMOUNT "(([0-9]*\\.)?[0-9]+(e[-+]?[0-9]+)?)([a-z%/\u00b5\u03bc]*)"
#define RANGE AMOUNT "\\.\\." AMOUNT "(:(x?)" AMOUNT ")?"

enum group { WHOLE, FIRST = 1, LAST = 5, STRIDE = 9, TIMES = 10, STEP = 11, GROUPS = 15 };

/* So that 0.1..0.3:0.1 reaches its end. */
static const double ROUNDING = 1e-12;

struct amount {
    double number;
    struct label unit;
};

struct range {
    struct amount first, last, step;
    bool has_step;
    bool multiplies;
};

static int length_of(regmatch_t group)
{
    return group.rm_eo - group.rm_so;
}

static struct amount amount_at(const char *text, const regmatch_t *groups)
{
    char *digits = text_copy_part(text + groups[0].rm_so, (size_t)length_of(groups[0]));
    struct amount amount = {.number = strtod(digits, NULL)};
    snprintf(amount.unit.text, sizeof amount.unit.text, "%.*s", length_of(groups[3]),
             text + groups[3].rm_so);
    free(digits);
    return amount;
}

enum dimension { TIME, SIZE, RATE, UNKNOWN };

static enum dimension measure_unit(const char *unit, double *scale)
{
    struct text why = {0};
    char *eight = text_format("8%s", unit); /* Eight bits are a whole number of bytes. */
    uint64_t bytes = 0;
    enum dimension dimension = UNKNOWN;
    if ((*scale = (double)time_unit_ns(unit)) > 0)
        dimension = TIME;
    else if (parse_size(eight, &bytes, &why))
        dimension = SIZE, *scale = (double)bytes;
    else if (parse_rate(eight, scale, &why))
        dimension = RATE;
    free(eight);
    free(why.items);
    return dimension;
}

/* An amount with no unit is taken to be in `unit` already. */
static bool convert(struct amount *amount, const char *unit, struct text *why)
{
    if (!*amount->unit.text || strcmp(amount->unit.text, unit) == 0) return true;
    double from = 0;
    double to = 0;
    const enum dimension dimension = measure_unit(amount->unit.text, &from);
    if (dimension == UNKNOWN || !*unit || dimension != measure_unit(unit, &to))
        return refuse(why, "the units '%s' and '%s' do not go together", unit, amount->unit.text);
    amount->number = amount->number * from / to;
    return true;
}

/* Brings all to the unit of the first. */
static bool settle(struct range *range, struct text *why)
{
    if (!*range->first.unit.text) range->first.unit = range->last.unit;
    const char *unit = range->first.unit.text;
    const bool counts_up = range->first.number == floor(range->first.number) &&
                           range->last.number == floor(range->last.number) &&
                           strcmp(unit, range->last.unit.text) == 0;
    if (!range->has_step && !counts_up)
        return refuse(why, "this range needs a step, as in 0.1..0.5:0.1, 500ms..2s:250ms or "
                           "1..64:x2");
    if (!convert(&range->last, unit, why) ||
        !convert(&range->step, range->multiplies ? "" : unit, why))
        return false;
    if (range->last.number < range->first.number)
        return refuse(why, "a range goes from low to high");
    if (range->multiplies && (range->step.number <= 1 || range->first.number == 0))
        return refuse(why, "a range that multiplies needs a factor above 1 and a start above 0");
    return range->step.number > 0 || refuse(why, "a range's step must be more than 0");
}

static bool add_values(const struct range *range, const char *text, regmatch_t place,
                       struct values *values, struct text *why)
{
    double number = range->first.number;
    for (int count = 1; number <= range->last.number * (1 + ROUNDING); count++) {
        if (values->list.count >= ARMS_MAX)
            return refuse(why, "a sweep is limited to %d arms", ARMS_MAX);
        VECTOR_PUSH(values->list, text_format("%.*s%.13g%s%s", place.rm_so, text, number,
                                              range->first.unit.text, text + place.rm_eo));
        number = range->multiplies ? number * range->step.number
                                   : range->first.number + count * range->step.number;
    }
    return true;
}

bool range_expand(const char *text, struct values *values, struct text *why)
{
    regex_t pattern;
    regmatch_t groups[GROUPS];
    if (regcomp(&pattern, RANGE, REG_EXTENDED | REG_ICASE) != 0) fatal_environment("out of memory");
    const bool is_range = regexec(&pattern, text, GROUPS, groups, 0) == 0;
    regfree(&pattern);
    if (!is_range) {
        VECTOR_PUSH(values->list, text_copy(text));
        return true;
    }
    struct range range = {.first = amount_at(text, &groups[FIRST]),
                          .last = amount_at(text, &groups[LAST]),
                          .step.number = 1,
                          .has_step = length_of(groups[STRIDE]) > 0,
                          .multiplies = length_of(groups[TIMES]) > 0};
    if (range.has_step) range.step = amount_at(text, &groups[STEP]);
    return settle(&range, why) && add_values(&range, text, groups[WHOLE], values, why);
}
