/* Rates, such as "it/s" or "tokens_per_second", which end in a unit of time and are no times. */
#include "sim/data/timings.h"
#include "sim/scenario/quantity.h"
#include "src/base/duration.h"

#include <ctype.h>
#include <string.h>

static const char *const STEPS[] = {"it",     "its",       "iter",       "iters", "step",
                                    "steps",  "iteration", "iterations", "batch", "batches",
                                    "update", "updates",   NULL};
static const char *const COUNTS[] = {"tok", "token", "img",   "image", "sample",
                                     "seq", "flop",  "tflop", "b",     "kb",
                                     "mb",  "gb",    "mib",   "gib",   NULL};
static const char *const TIMES[] = {"t",        "dt",   "dur",  "duration", "latency",
                                    "elapsed",  "took", "cost", "compute",  "forward",
                                    "backward", "wait", NULL};

static bool is_among(const char *word, const char *const *words)
{
    while (*words && !text_equal(word, *words)) words++;
    return *words != NULL;
}

static bool is_time(const char *word)
{
    return strcasestr(word, "time") || strcasestr(word, "timing") || is_among(word, TIMES);
}

static bool is_count(const char *word)
{
    const size_t length = strlen(word);
    const bool is_plural =
        length > 2 && tolower((unsigned char)word[length - 1]) == 's' && word[length - 2] != 's';
    return is_plural || is_among(word, COUNTS);
}

static bool is_letter(char c)
{
    return isalpha((unsigned char)c) || (unsigned char)c >= 0x80;
}

/* The next slash or run of letters, or "" at the end. "StepsPerSec" is three words. */
static struct label take_word(const char **text)
{
    const char *start = *text;
    while (*start && *start != '/' && !is_letter(*start)) start++;
    const char *end = start + (*start != '\0');
    while (*start != '/' && is_letter(*end) &&
           !(islower((unsigned char)end[-1]) && isupper((unsigned char)*end)))
        end++;
    struct label word;
    snprintf(word.text, sizeof word.text, "%.*s", (int)MIN(end - start, 32), start);
    *text = end;
    return word;
}

static bool is_per(const char *word)
{
    return *word == '/' || text_equal(word, "per");
}

/* A slash also parts a quantity from its unit, "time/s", and a group from a name, "stats/s_per_it".
 */
static struct rate rate_of_name(const char *counted, bool has_slash, int64_t unit_ns,
                                const char *rest)
{
    const bool goes_on = *rest == '_' || *rest == '-';
    const struct label per = take_word(&rest);
    const bool is_per_step = is_per(per.text) && is_among(take_word(&rest).text, STEPS);
    if (unit_ns == 0 || is_time(counted) || is_per_step || (has_slash && goes_on))
        return (struct rate){RATE_NONE};
    const bool may_be_quantity = has_slash && !is_count(counted) && !text_equal(counted, "it");
    if (may_be_quantity) return (struct rate){unit_ns < SECOND ? RATE_NONE : RATE_DOUBTFUL};
    const bool is_of_steps = is_among(counted, STEPS) && !is_per(per.text);
    return (struct rate){is_of_steps ? RATE_OF_STEPS : RATE_OF_OTHERS, unit_ns};
}

struct rate timings_rate_in_name(const char *name)
{
    struct label counted = take_word(&name);
    struct label per = take_word(&name);
    for (struct label unit; *(unit = take_word(&name)).text; counted = per, per = unit) {
        if (!is_per(per.text)) continue;
        const struct rate rate =
            rate_of_name(counted.text, *per.text == '/', time_unit_ns(unit.text), name);
        if (rate.kind != RATE_NONE) return rate;
    }
    return (struct rate){RATE_NONE};
}

bool timings_name_is_of_time(const char *name)
{
    if (timings_unit_in_name(name) > 0) return true;
    while (*name)
        if (is_time(take_word(&name).text)) return true;
    return false;
}

/* The two sides of "it/s" or "ms per step", right at the start of `text`. The first may be "". */
static bool take_ratio(const char **text, struct label *above, struct label *below)
{
    const char *rest = *text;
    *above = is_letter(*rest) && strncasecmp(rest, "per ", 4) != 0 ? take_word(&rest)
                                                                   : (struct label){""};
    rest += *rest == ' ';
    if (*rest != '/' && strncasecmp(rest, "per ", 4) != 0) return false;
    take_word(&rest);
    rest += *rest == ' ';
    if (!is_letter(*rest)) return false;
    *below = take_word(&rest);
    if (*rest == '_') return false;
    *text = rest;
    return true;
}

struct rate timings_take_rate(const char **text)
{
    struct label counted, unit;
    const char *rest = *text;
    if (!take_ratio(&rest, &counted, &unit) || time_unit_ns(unit.text) == 0)
        return (struct rate){RATE_NONE};
    const bool is_of_steps = is_among(counted.text, STEPS) && *rest != '/';
    while (*rest == '/' || is_letter(*rest)) rest++;
    *text = rest;
    return (struct rate){is_of_steps ? RATE_OF_STEPS : RATE_OF_OTHERS, time_unit_ns(unit.text)};
}

bool timings_is_pace(const char *text)
{
    struct label above, below;
    return take_ratio(&text, &above, &below) &&
           ((time_unit_ns(above.text) > 0 && is_among(below.text, STEPS)) ||
            (time_unit_ns(below.text) > 0 && is_among(above.text, STEPS)));
}

char *timings_apply_rate(struct timings *timings, struct rate rate, struct timing *timing)
{
    if (rate.kind == RATE_NONE || (rate.kind == RATE_DOUBTFUL && timings->unit_ns > 0)) return NULL;
    if (rate.kind == RATE_DOUBTFUL)
        return text_copy(
            "the name could be that of a rate or of a time; for a time, give the unit, "
            "as in trace(FILE, COLUMN, s), and for a rate of steps, name it steps/s");
    if (rate.kind == RATE_OF_OTHERS)
        return text_format("%g is a rate, not a time, and does not count steps; give the time of a "
                           "step, steps per second, or timestamps",
                           timing->amount);
    if (timing->amount == 0) return text_copy("a rate of 0 gives no time; remove the line");
    timing->amount = 1 / timing->amount;
    timing->unit_ns = rate.unit_ns;
    timings->has_rates = true;
    return NULL;
}
