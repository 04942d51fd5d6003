#include "sim/scenario/distribution.h"

#include "sim/scenario/quantity.h"
#include "src/base/duration.h"
#include "src/base/exact_math.h"

#include <ctype.h>
#include <string.h>

enum { ARGUMENTS_MAX = 3 };

/* In the order of enum distribution_kind, after the constant. */
static const char *const NAMES[] = {"uniform", "normal", "exponential", "lognormal",
                                    "pareto",  "trace",  NULL};

static const struct form {
    const char *usage;
    size_t arguments;
    bool second_is_number;
} FORMS[] = {
    [DISTRIBUTION_UNIFORM] = {"uniform(lo, hi)", 2, false},
    [DISTRIBUTION_NORMAL] = {"normal(mean, sd)", 2, false},
    [DISTRIBUTION_EXPONENTIAL] = {"exponential(mean)", 1, false},
    [DISTRIBUTION_LOGNORMAL] = {"lognormal(median, sigma)", 2, true},
    [DISTRIBUTION_PARETO] = {"pareto(min, shape)", 2, true},
    [DISTRIBUTION_TRACE] = {"trace(FILE, COLUMN) or trace(FILE, COLUMN, UNIT)", 2, false},
};

static bool parse_nanoseconds(const char *text, double *ns, struct text *why)
{
    int64_t whole_ns = 0;
    if (!parse_duration(text, &whole_ns, why)) return false;
    *ns = (double)whole_ns;
    return true;
}

static bool parse_arguments(char *const *arguments, struct distribution *distribution,
                            struct text *why)
{
    const struct form *form = &FORMS[distribution->kind];
    if (distribution->kind == DISTRIBUTION_TRACE) {
        distribution->file = text_copy(text_unquote(arguments[0]));
        distribution->column = text_copy(text_unquote(arguments[1]));
        if (!arguments[2]) return true;
        distribution->unit_ns = time_unit_ns(text_unquote(arguments[2]));
        return distribution->unit_ns > 0 ||
               refuse(why, "'%.40s' is not a unit of time", arguments[2]);
    }
    if (!parse_nanoseconds(arguments[0], &distribution->first, why)) return false;
    if (form->arguments == 1) return true;
    if (!(form->second_is_number ? parse_number : parse_nanoseconds)(arguments[1],
                                                                     &distribution->second, why))
        return false;
    if (distribution->kind == DISTRIBUTION_UNIFORM && distribution->second < distribution->first)
        return refuse(why, "in uniform(lo, hi), hi is less than lo");
    if (distribution->kind == DISTRIBUTION_PARETO && distribution->second <= 0)
        return refuse(why, "in pareto(min, shape), shape must be more than 0");
    return distribution->second >= 0 || refuse(why, "in %s, sigma is negative", form->usage);
}

static bool parse_call(char *term, struct distribution *distribution, struct text *why)
{
    char *rest = strchr(term, '(');
    char *last = term + strlen(term) - 1;
    if (*last != ')') return refuse(why, "'%.40s' does not end with ')'", term);
    *rest++ = *last = '\0';
    int name = 0;
    if (!parse_word(text_trim(term), NAMES, &name, why)) return false;
    distribution->kind = (enum distribution_kind)(name + 1);

    const struct form *form = &FORMS[distribution->kind];
    const size_t most = form->arguments + (distribution->kind == DISTRIBUTION_TRACE);
    char *arguments[ARGUMENTS_MAX] = {0};
    size_t count = 0;
    while (rest && count < most) arguments[count++] = text_split(&rest, ',');
    if (rest || count < form->arguments)
        return refuse(why, "expected %s%s", form->usage,
                      rest ? "; here, write decimals with a point" : "");
    return parse_arguments(arguments, distribution, why);
}

static bool parse_term(char *term, struct distribution *distribution, struct text *why)
{
    if (strchr(term, '(')) {
        if (distribution->kind == DISTRIBUTION_CONSTANT) return parse_call(term, distribution, why);
        return refuse(why, "a sum may hold one distribution, and durations");
    }
    int64_t ns = 0;
    if (!parse_duration(term, &ns, why)) return false;
    distribution->shift_ns = MIN(TIME_MAX, distribution->shift_ns + ns);
    return true;
}

bool distribution_parse(const char *text, struct distribution *distribution, struct text *why)
{
    *distribution = (struct distribution){0};
    char *copy = text_copy(text);
    /* The sign of an exponent, as in 1e+3ms, does not separate terms. */
    for (char *c = copy; *c && *c != '('; c++)
        if (*c == '+' && c - copy >= 2 && tolower((unsigned char)c[-1]) == 'e' &&
            isdigit((unsigned char)c[-2]))
            *c = '0';
    bool parsed = true;
    for (char *rest = copy; rest && parsed;)
        parsed = parse_term(text_split(&rest, '+'), distribution, why);
    free(copy);
    if (!parsed) distribution_free(distribution);
    return parsed;
}

char *distribution_print(const struct distribution *distribution)
{
    const struct label shift = label_exact_duration(distribution->shift_ns);
    if (distribution->kind == DISTRIBUTION_CONSTANT) return text_copy(shift.text);
    struct text text = {0};
    const struct form *form = &FORMS[distribution->kind];
    if (distribution->shift_ns > 0) text_add(&text, "%s + ", shift.text);
    text_add(&text, "%s(", NAMES[distribution->kind - 1]);
    if (distribution->kind == DISTRIBUTION_TRACE) {
        text_add_quoted(&text, distribution->file);
        text_add(&text, ", ");
        text_add_quoted(&text, distribution->column);
        if (distribution->unit_ns == 24 * HOUR)
            text_add(&text, ", d");
        else if (distribution->unit_ns > 0) /* Past the 1 of "1ms". */
            text_add(&text, ", %s", label_exact_duration(distribution->unit_ns).text + 1);
    } else {
        text_add(&text, "%s", label_exact_duration((int64_t)distribution->first).text);
        if (form->second_is_number)
            text_add(&text, ", %.17g", distribution->second);
        else if (form->arguments == 2)
            text_add(&text, ", %s", label_exact_duration((int64_t)distribution->second).text);
    }
    text_add(&text, ")");
    return text_take(&text);
}

void distribution_free(struct distribution *distribution)
{
    free(distribution->file);
    free(distribution->column);
    *distribution = (struct distribution){0};
}

static double replay(const struct trace *trace, struct random *random, uint32_t index)
{
    const size_t *offsets = &trace->offsets[index % trace->workers];
    return (double)trace->values_ns[offsets[0] + random->counter++ % (offsets[1] - offsets[0])];
}

static double draw_unshifted(const struct distribution *distribution, struct random *random,
                             uint32_t index)
{
    const double first = distribution->first;
    const double second = distribution->second;
    switch (distribution->kind) {
    case DISTRIBUTION_UNIFORM: return first + (second - first) * random_unit(random);
    case DISTRIBUTION_NORMAL: return first + second * random_normal(random);
    case DISTRIBUTION_EXPONENTIAL: return -first * exact_log(random_unit(random));
    case DISTRIBUTION_LOGNORMAL: return first * exact_exp(second * random_normal(random));
    case DISTRIBUTION_PARETO: return first * exact_exp(-exact_log(random_unit(random)) / second);
    case DISTRIBUTION_TRACE: return replay(distribution->trace, random, index);
    default: return 0;
    }
}

int64_t distribution_draw(const struct distribution *distribution, struct random *random,
                          uint32_t index)
{
    const int64_t ns = time_from_double(draw_unshifted(distribution, random, index));
    return MIN(TIME_MAX, distribution->shift_ns + ns);
}

int64_t distribution_least(const struct distribution *distribution)
{
    int64_t least_ns = 0;
    if (distribution->kind == DISTRIBUTION_UNIFORM || distribution->kind == DISTRIBUTION_PARETO)
        least_ns = time_from_double(distribution->first);
    if (distribution->kind == DISTRIBUTION_TRACE) {
        const struct trace *trace = distribution->trace;
        least_ns = TIME_MAX;
        for (size_t i = 0; i < trace->offsets[trace->workers]; i++)
            least_ns = MIN(least_ns, time_from_double((double)trace->values_ns[i]));
    }
    return MIN(TIME_MAX, distribution->shift_ns + least_ns);
}
