#include "sim/result/intervals.h"

#include "src/base/exact_math.h"

#include <math.h>
#include <stdbool.h>

static const double NORMAL_CRITICAL = 1.959963984540054;

void sample_add(struct sample *sample, double amount, double base)
{
    const double amount_off = amount - sample->mean_amount;
    const double base_off = base - sample->mean_base;
    const double count = (double)++sample->count;
    sample->mean_amount += amount_off / count;
    sample->mean_base += base_off / count;
    sample->amount_squares += amount_off * (amount - sample->mean_amount);
    sample->base_squares += base_off * (base - sample->mean_base);
    sample->products += amount_off * (base - sample->mean_base);
}

struct interval sample_ratio(const struct sample *sample)
{
    if (sample->mean_base == 0) return (struct interval){NAN, NAN, NAN};
    const double ratio = sample->mean_amount / sample->mean_base;
    if (sample->count < 2) return (struct interval){ratio, NAN, NAN};
    /* The squares of amount - ratio * base. */
    const double squares = sample->amount_squares - 2 * ratio * sample->products +
                           ratio * ratio * sample->base_squares;
    const double count = (double)sample->count;
    const double error = sqrt((squares < 0 ? 0 : squares) / (count - 1) / count);
    const double reach = student_critical(sample->count - 1) * error / sample->mean_base;
    return (struct interval){ratio, ratio - reach, ratio + reach};
}

struct interval share_of(uint64_t hits, uint64_t trials)
{
    const double square = NORMAL_CRITICAL * NORMAL_CRITICAL;
    const double share = (double)hits / (double)trials;
    const double padded = (double)trials + square;
    const double middle = ((double)hits + square / 2) / padded;
    const double reach = NORMAL_CRITICAL * sqrt((double)hits * (1 - share) + square / 4) / padded;
    return (struct interval){share, hits == 0 ? 0 : middle - reach,
                             hits == trials ? 1 : middle + reach};
}

/* The chance that |t| < sqrt(degrees) tan(pi * angle), which for whole degrees of freedom is a
 * finite series in the cosine. */
static double student_within(uint64_t degrees, double angle)
{
    const double cosine = exact_cospi(angle);
    const double sine = exact_cospi(0.5 - angle);
    const bool is_odd = degrees % 2;
    double term = is_odd ? cosine : 1;
    double sum = 0;
    for (uint64_t power = is_odd; power + 2 <= degrees; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return is_odd ? 2 * (angle + sine * sum / M_PI) : sine * sum;
}

double student_critical(uint64_t degrees_of_freedom)
{
    double low = 0;
    double high = 0.5;
    for (int halving = 0; halving < 56; halving++) {
        const double middle = (low + high) / 2;
        *(student_within(degrees_of_freedom, middle) < CONFIDENCE ? &low : &high) = middle;
    }
    return sqrt((double)degrees_of_freedom) * exact_cospi(0.5 - high) / exact_cospi(high);
}

uint64_t trials_to_show(double rate)
{
    return (uint64_t)ceil(exact_log(1 - CONFIDENCE) / exact_log1p(-rate));
}

double rate_shown_by(uint64_t trials)
{
    return 1 - exact_exp(exact_log(1 - CONFIDENCE) / (double)trials);
}

uint64_t most_events_showing(double rate, uint64_t trials)
{
    /* Adds up the binomial distribution, whose first terms may underflow but for their logarithms.
     */
    double log_chance = (double)trials * exact_log1p(-rate);
    double chance_so_far = exact_exp(log_chance);
    for (uint64_t events = 0;; events++) {
        log_chance +=
            exact_log((double)(trials - events) / (double)(events + 1) * rate / (1 - rate));
        chance_so_far += exact_exp(log_chance);
        if (chance_so_far > 1 - CONFIDENCE) return events;
    }
}
