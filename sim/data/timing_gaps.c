/* Timestamps as step times. */
#include "sim/data/timings.h"
#include "src/base/duration.h"

#include <string.h>

static const double YEAR_NS = 365.0 * 24 * HOUR;

/* Since 1970, the years 2001 to 2128 are 1 to 5 billion seconds. 0 if no unit makes it so. */
static int64_t unit_of_epoch(double amount)
{
    for (int64_t unit_ns = 1; unit_ns <= SECOND; unit_ns *= 1000)
        if (amount * (double)unit_ns >= 1e18 && amount * (double)unit_ns < 5e18) return unit_ns;
    return 0;
}

/* Weights & Biases counts these in seconds from the start of the run. */
static bool is_time_since_start(const char *name)
{
    return text_equal(name, "_runtime") || strcasestr(name, " - _runtime") ||
           strcasestr(name, "relative time");
}

bool timings_look_like_moments(const struct timings *timings)
{
    enum { RISES_TO_DOUBT = 10 };
    const struct timing *first = timings->list.items;
    const double first_ns = first->amount * (double)first->unit_ns;
    if (timings->are_moments || is_time_since_start(timings->name)) return true;
    if (first->unit_ns == 0) return unit_of_epoch(first->amount) > 0;
    if (first_ns >= YEAR_NS && unit_of_epoch(first->amount) > 0) return true;

    const struct timing *last = first;
    size_t rises = 0;
    for (const struct timing *next = first + 1; next < first + timings->list.count; next++) {
        if (next->worker != first->worker) continue;
        if (next->amount <= last->amount || next->unit_ns != first->unit_ns) return false;
        last = next;
        rises++;
    }
    /* A clock that counts from a machine's start. */
    if (rises >= 2 && first_ns >= 24.0 * HOUR && last->amount < 1.1 * first->amount) return true;
    if (rises >= 2 && strcasestr(timings->name, "timestamp")) return true;
    if (rises >= RISES_TO_DOUBT || (rises >= 3 && first->amount == 0))
        problems_warning(
            timings->problems, timings->place,
            "trace: each time in %s is longer than the one before; if they are moments "
            "or a running total, write trace(FILE, gaps(%.60s))",
            timings->origin, timings->column);
    return false;
}

static double gap_ns(const struct timings *timings, const struct timing *from,
                     const struct timing *to)
{
    int64_t unit_ns = unit_of_epoch(from->amount);
    /* A double holds such a timestamp to a quarter of a microsecond. */
    if (unit_ns > 0 && (from->unit_ns == 0 || from->amount * (double)from->unit_ns >= YEAR_NS))
        return round((to->amount - from->amount) * (double)unit_ns / MICROSECOND) * MICROSECOND;
    if (from->unit_ns > 0 && to->unit_ns > 0)
        return to->amount * (double)to->unit_ns - from->amount * (double)from->unit_ns;
    return is_time_since_start(timings->name) ? (to->amount - from->amount) * SECOND : (double)NAN;
}

struct longest_gap {
    double ns, steps;
    struct place place;
};

static int compare_amounts(const void *left, const void *right)
{
    const double *a = left;
    const double *b = right;
    return (*a > *b) - (*a < *b);
}

static double median_amount(const struct timings *timings)
{
    const size_t count = timings->list.count;
    double *amounts = NEW_UNSET(double, count);
    for (size_t i = 0; i < count; i++) amounts[i] = timings->list.items[i].amount;
    qsort(amounts, count, sizeof *amounts, compare_amounts);
    const double median = amounts[(count - 1) / 2];
    free(amounts);
    return median;
}

/* A job that resumes where it stopped leaves no mark in the steps' numbers. */
static void warn_of_outage(const struct timings *timings, struct longest_gap gap)
{
    enum { TIMES_USUAL = 5, EXCESS_SECONDS = 300 };
    const double usual_ns = median_amount(timings) * gap.steps;
    if (gap.ns < TIMES_USUAL * usual_ns || gap.ns - usual_ns < (double)EXCESS_SECONDS * SECOND ||
        gap.ns > (double)TIME_MAX)
        return;
    problems_warning(timings->problems, gap.place,
                     "the gap before this moment is %s where %s is usual, and is replayed as "
                     "computing; if the job was down, keep only the lines before or from here",
                     label_duration(time_from_double(gap.ns)).text,
                     label_duration(time_from_double(usual_ns)).text);
}

bool timings_take_gaps(struct timings *timings, const struct parts *parts)
{
    struct timing *previous = NEW_ARRAY(struct timing, timings->workers.words.count);
    bool *has_previous = NEW_ARRAY(bool, timings->workers.words.count);
    size_t count = 0;
    bool is_sound = true;
    struct longest_gap longest = {0};
    for (size_t i = 0; i < timings->list.count && is_sound; i++) {
        const struct timing to = timings->list.items[i];
        const struct timing from = previous[to.worker];
        const double steps = isnan(to.step - from.step) ? 1 : to.step - from.step;
        const bool is_first = !has_previous[to.worker];
        /* Several values may be logged in one step, and a run that resumes repeats some steps. */
        if (!is_first && steps == 0) continue;
        previous[to.worker] = to;
        has_previous[to.worker] = true;
        if (is_first || steps < 0) continue;

        const double gap = gap_ns(timings, &from, &to);
        struct timing *kept = &timings->list.items[count++];
        *kept = to;
        kept->amount = isnan(gap) ? 0 : gap / steps;
        kept->unit_ns = !isnan(gap);
        const struct place place = {parts->items[to.part].path, to.line};
        if (gap > longest.ns) longest = (struct longest_gap){gap, steps, place};
        is_sound = !(gap < 0);
        if (!is_sound)
            problems_error(timings->problems, place,
                           "this moment in %s is earlier than the one before; sort the rows by "
                           "time, or tell runs apart by a column named worker",
                           timings->origin);
    }
    free(previous);
    free(has_previous);
    timings->list.count = count;
    if (is_sound && count > 0) warn_of_outage(timings, longest);
    if (is_sound && count == 0)
        problems_error(timings->problems, timings->place,
                       "trace: %s of %s holds moments, and a step's time takes two of them",
                       timings->origin, parts->items[0].path);
    return is_sound && count > 0;
}
